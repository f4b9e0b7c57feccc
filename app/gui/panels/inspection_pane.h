#pragma once

#include "app/gui/document/document.h"
#include "app/gui/document/picked.h"

#include <QStackedWidget>

namespace ckptscope::gui {

class BreakdownPanel;
class TensorInspector;

/// The sizes of the selected scope, or the values of the selected key.
class InspectionPane : public QStackedWidget {
    Q_OBJECT

public:
    explicit InspectionPane(const Document& document);

    /// Its side is open.
    void setPicked(const Picked& picked);

signals:
    void rowChosen(Side side, int row);

private:
    BreakdownPanel* m_breakdown;
    TensorInspector* m_inspector;
    std::shared_ptr<const KeyTree> m_brokenDown;
    std::vector<int> m_scopes;
};

} // namespace ckptscope::gui
