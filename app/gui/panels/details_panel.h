#pragma once

#include "app/gui/document/picked.h"

#include <QFrame>

class QComboBox;
class QPushButton;
class QTextEdit;

namespace ckptscope::gui {

class ElidedLabel;
class TensorPreview;

/// All that is known about the selected row.
class DetailsPanel : public QFrame {
    Q_OBJECT

public:
    DetailsPanel();

    void showRow(const Picked& picked, bool withValues);

signals:
    void rowChosen(Side side, int row);
    void inspectionWanted();

private:
    void showTitle(const Picked& picked);
    void describeScope(const Picked& picked);
    void describeTensor(const Checkpoint& checkpoint, const NamedTensor& weight);
    void describeFate(const Plan& plan, Side side, size_t weight);
    void describeChain(const Plan& plan, const Stage& stage);
    void addLine(const QString& text, const QColor& colour, const QFont& font);
    void addLine(const QString& text);

    Side m_side = Side::Checkpoint;
    ElidedLabel* m_title;
    /// For a key that stands for several.
    QComboBox* m_layers;
    QPushButton* m_inspect;
    QTextEdit* m_text;
    TensorPreview* m_preview;
};

} // namespace ckptscope::gui
