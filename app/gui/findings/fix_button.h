#pragma once

#include "app/gui/common/widgets.h"
#include "app/gui/document/document.h"

namespace ckptscope::gui {

/// Applies one of a finding's fixes, or offers several in a menu. Pointing at a fix previews it among the keys.
class FixButton : public ElidedButton {
    Q_OBJECT

public:
    /// For `count` of the finding's fixes, from `first` on.
    FixButton(Document& document, AdvicePtr advice, size_t finding, size_t first, size_t count);

protected:
    bool event(QEvent* event) override;

private:
    void apply(const Fix& fix);
    void preview(const Fix& fix);

    Document& m_document;
    AdvicePtr m_advice;
    const Finding& m_finding;
    std::span<const Fix> m_fixes;
};

} // namespace ckptscope::gui
