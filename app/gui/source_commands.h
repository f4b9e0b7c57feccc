#pragma once

#include "app/gui/document/document.h"

class QMenu;

namespace ckptscope::gui {

class Banner;

/// The commands that bring further checkpoints into the work.
class SourceCommands : public QObject {
    Q_OBJECT

public:
    SourceCommands(Document& document, QWidget* window);

    Banner* dropBanner() const { return m_dropped; }
    void addActionsTo(QMenu& menu);
    /// Asks what to do with a checkpoint that was dropped beside the open one.
    void offer(const QString& path);

signals:
    void openInstead(const QString& path);

private:
    void addSource(const QString& path);
    void average(const QString& path);

    Document& m_document;
    QWidget* m_window;
    Banner* m_dropped;
};

} // namespace ckptscope::gui
