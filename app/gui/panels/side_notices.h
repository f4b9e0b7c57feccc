#pragma once

#include "app/gui/document/document.h"

#include <QWidget>

class QBoxLayout;
class QToolButton;

namespace ckptscope::gui {

class Banner;

/// Banners about one side's file: why another did not open, what is absent from it, and that it has changed on disk.
class SideNotices : public QObject {
    Q_OBJECT

public:
    /// Adds its banners to the layout.
    SideNotices(Document& document, Side side, QBoxLayout* layout);

private:
    void refresh();
    void showFaults();
    void lookForChanges();
    void fillRunMenu(const QStringList& runs);

    Document& m_document;
    Side m_side;
    Banner* m_failure;
    QToolButton* m_runs;
    Banner* m_faults;
    Banner* m_changed;
    CheckpointPtr m_shown;
    /// The files' stamp when the user was last told of a change.
    std::optional<size_t> m_noticed;
    std::optional<size_t> m_watched;
    LatestJob m_stampJob;
};

} // namespace ckptscope::gui
