#pragma once

#include "app/gui/session/recent_work.h"

class QMenu;

namespace ckptscope::gui {

class Banner;

/// The commands that begin, save and reopen a piece of work, and the offer of rules that were set aside.
class WorkCommands : public QObject {
    Q_OBJECT

public:
    WorkCommands(Document& document, QWidget* window, std::function<bool()> saveRules);

    const RecentWork& recent() const { return m_recent; }
    Banner* setAsideBanner() const { return m_setAside; }
    void addActionsTo(QMenu& menu);
    /// Opens a file of work, or else the path on that side.
    void open(Side side, const QString& path);
    /// Keeps the work among the recent, and asks about unsaved rules. Returns false if the user would rather stay.
    bool mayLeave();

signals:
    void said(const QString& text);
    void failed(const QString& text);

private:
    void startNew();
    void saveAs();
    bool keep();
    void fillRecentMenu(QMenu& menu);
    void offerSetAside();

    Document& m_document;
    QWidget* m_window;
    std::function<bool()> m_saveRules;
    RecentWork m_recent;
    Banner* m_setAside;
};

} // namespace ckptscope::gui
