#pragma once

#include "app/gui/common/theme.h"
#include "app/gui/document/document.h"

#include <QWidget>

namespace ckptscope::gui {

/// A panel about the open files that reads them only once it is looked at, and off the GUI thread.
class OnDemandPanel : public QWidget {
public:
    /// Unset for both.
    void showOnly(std::optional<Side> side)
    {
        m_only = side;
        reloadIfStale();
    }

protected:
    explicit OnDemandPanel(Document& document) : m_document(document)
    {
        connect(&document, &Document::sidesChanged, this, &OnDemandPanel::reloadIfStale);
        connect(themeEvents(), &ThemeEvents::changed, this, [this] {
            m_shown = {};
            reloadIfStale();
        });
    }

    /// Either side may be null.
    virtual void reload(const PerSide<CheckpointPtr>& sides, LatestJob& job) = 0;

    void showEvent(QShowEvent* /*event*/) override { reloadIfStale(); }

private:
    void reloadIfStale()
    {
        PerSide<CheckpointPtr> sides;
        for (const Side side : bothSides) {
            sides[side] = m_only == opposite(side) ? nullptr : m_document.opened(side).checkpoint;
        }
        if (isVisible() && (sides.checkpoint != m_shown.checkpoint || sides.model != m_shown.model)) {
            m_shown = sides;
            reload(sides, m_job);
        }
    }

    Document& m_document;
    std::optional<Side> m_only;
    PerSide<CheckpointPtr> m_shown;
    LatestJob m_job;
};

} // namespace ckptscope::gui
