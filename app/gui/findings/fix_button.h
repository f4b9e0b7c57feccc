#pragma once

#include "app/gui/document/document.h"

#include <QPushButton>

namespace ckptscope::gui {

/// Applies a finding's fix, or offers its several in a menu. Pointing at a fix previews it in the trees.
class FixButton : public QPushButton {
    Q_OBJECT

public:
    /// The finding has fixes.
    FixButton(Document& document, AdvicePtr advice, size_t finding);

    void previewBestFix();

protected:
    bool event(QEvent* event) override;

private:
    void apply(const Fix& fix);
    void preview(const Fix& fix);

    Document& m_document;
    AdvicePtr m_advice;
    const Finding& m_finding;
};

/// Its rules and what they do, for a tooltip.
QString fixText(const Fix& fix);

} // namespace ckptscope::gui
