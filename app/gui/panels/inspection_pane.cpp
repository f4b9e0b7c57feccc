#include "app/gui/panels/inspection_pane.h"

#include "app/gui/panels/breakdown_panel.h"
#include "app/gui/values/tensor_inspector.h"

namespace ckptscope::gui {

InspectionPane::InspectionPane(const Document& document)
    : m_breakdown(new BreakdownPanel), m_inspector(new TensorInspector(document))
{
    setObjectName("card");
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored); // so that it takes the tree's room, no more or less
    addWidget(m_breakdown);
    addWidget(m_inspector);
    // Queued, because it deletes the line that has caused it.
    connect(m_breakdown, &BreakdownPanel::rowChosen, this, &InspectionPane::rowChosen, Qt::QueuedConnection);
}

void InspectionPane::setPicked(const Picked& picked)
{
    m_inspector->setPicked(picked);
    const auto& tree = picked.comparison->sides[picked.side].tree;
    if (!picked.isKey() && (tree != m_brokenDown || picked.alike != m_scopes)) {
        m_brokenDown = tree;
        m_scopes = picked.alike;
        m_breakdown->showScope(picked);
    }
    setCurrentWidget(picked.isKey() ? static_cast<QWidget*>(m_inspector) : m_breakdown);
}

} // namespace ckptscope::gui
