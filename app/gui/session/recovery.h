#pragma once

#include "app/gui/document/document.h"

#include <QDir>
#include <QLockFile>

namespace ckptscope::gui {

class Banner;

/// Keeps a copy of unsaved rules for as long as the window is open, and offers those of a window that crashed.
class Recovery : public QObject {
    Q_OBJECT

public:
    Recovery(Document& document, Banner* banner);

    /// When the window closes as the user wished.
    void discard();

private:
    void keepCopy();
    void offerLeftovers();
    void restore(const QString& name);
    void remove(const QString& name);
    std::unique_ptr<QLockFile> lock(const QString& name) const;

    Document& m_document;
    Banner* m_banner;
    QDir m_folder;
    /// Of this window's files. Its lock tells other windows that they are in use.
    QString m_name;
    std::unique_ptr<QLockFile> m_lock;
};

} // namespace ckptscope::gui
