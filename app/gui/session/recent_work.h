#pragma once

#include "app/gui/session/work.h"

#include <QDir>

namespace ckptscope::gui {

/// Keeps each piece of work that the user leaves, in a file of its own.
class RecentWork {
public:
    struct Entry {
        QString file;
        /// "last.ckpt → model.json · 9 rules".
        QString title;
        /// The whole paths, and when it was left.
        QString detail;
    };

    explicit RecentWork(Document& document);

    /// Newest first.
    QList<Entry> entries(qsizetype most) const;
    /// Whether there is something to keep that could be opened again.
    bool canKeep() const;
    /// Stores the work as it is now, in place of what it was opened from. Throws an Error.
    void keep();
    /// What was read from any file of work.
    void open(const PieceOfWork& work, const QString& file);
    /// What follows is another piece of work.
    void leave() { m_current.clear(); }
    void clear();

private:
    Document& m_document;
    QDir m_folder;
    QString m_current;
};

} // namespace ckptscope::gui
