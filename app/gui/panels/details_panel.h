#pragma once

#include "app/gui/document/document.h"
#include "app/gui/document/picked.h"

#include <QFrame>
#include <QPointer>

class QBoxLayout;
class QComboBox;
class QPushButton;
class QTextEdit;

namespace ckptscope::gui {

class ElidedLabel;
class FixButton;
class TensorPreview;

/// A drawer about the selected row, with both sides of it and its fix.
class DetailsPanel : public QFrame {
    Q_OBJECT

public:
    explicit DetailsPanel(Document& document);

    void showRow(const Picked& picked, bool withValues);
    /// Does nothing if the row has no fix.
    void applyFix();

signals:
    void rowChosen(Side side, int row);
    void inspectionWanted();
    void closed();

private:
    void showTitle(const Picked& picked);
    void showFix();
    void showValues();

    Document& m_document;
    Picked m_picked;
    /// Null if it was outdated.
    AdvicePtr m_advice;
    bool m_withValues = false;
    /// For each preview, the key whose own values it shows; empty if they are what the rules make.
    PerSide<std::string> m_previewedKeys;

    QBoxLayout* m_top;
    ElidedLabel* m_title;
    /// For a key that stands for several.
    QComboBox* m_layers;
    QPointer<FixButton> m_fix;
    QPushButton* m_inspect;
    QTextEdit* m_text;
    PerSide<TensorPreview*> m_previews;
};

} // namespace ckptscope::gui
