#pragma once

#include "app/gui/document/comparison.h"

#include <QFrame>

class QTextEdit;

namespace ckptscope::gui {

/// All that is known about the selected row, without reading values.
class DetailsPanel : public QFrame {
    Q_OBJECT

public:
    DetailsPanel();

    void showRow(const Comparison& comparison, Side side, int row);

private:
    void describeScope(const Comparison& comparison, Side side, int row);
    void describeTensor(const Checkpoint& checkpoint, const NamedTensor& weight);
    void describeFate(const Plan& plan, Side side, size_t weight);
    void describeChain(const Plan& plan, const Stage& stage);
    void addLine(const QString& text, const QColor& colour, const QFont& font);
    void addLine(const QString& text);

    QTextEdit* m_text;
};

} // namespace ckptscope::gui
