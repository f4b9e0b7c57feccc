#include "app/gui/session/recent_work.h"

#include "app/gui/common/text.h"
#include "core/io/error.h"
#include "core/io/platform/atomic_output.h"
#include "core/text/wording.h"

#include <QCryptographicHash>
#include <QDateTime>
#include <QLocale>
#include <QStandardPaths>

namespace ckptscope::gui {

RecentWork::RecentWork(Document& document)
    : m_document(document),
      m_folder(QStandardPaths::writableLocation(QStandardPaths::GenericDataLocation) + "/ckptscope/work")
{
}

QList<RecentWork::Entry> RecentWork::entries(qsizetype most) const
{
    QList<Entry> found;
    for (const QFileInfo& file :
         QDir(m_folder.path()).entryInfoList({"*" + shown(workEnding)}, QDir::Files, QDir::Time).mid(0, most)) {
        try {
            const PieceOfWork work = readWork(toPath(file.filePath()));
            QStringList names;
            QStringList paths;
            for (const Side side : bothSides) {
                if (const auto& [path, options] = work.sides[side]; !path.empty()) {
                    names << fileTitle(path) + (options.step ? " (" + shown(*options.step) + ")" : "");
                    paths << fromPath(path);
                }
            }
            found << Entry{file.filePath(),
                           names.join(" → ") + " · " + shown(counted(std::ssize(work.rules.rules), "rule")),
                           (paths << QLocale().toString(file.lastModified(), QLocale::ShortFormat)).join('\n')};
        } catch (const Error&) { // opening it says why
            found << Entry{file.filePath(), file.fileName(), file.filePath()};
        }
    }
    return found;
}

bool RecentWork::canKeep() const
{
    const PieceOfWork work = workIn(m_document);
    // One file alone is among the recent files.
    return !work.sides.checkpoint.path.empty() && (!work.sides.model.path.empty() || work.rules != DecidedRules());
}

void RecentWork::keep()
{
    if (!canKeep()) {
        return;
    }
    const std::string text = workText(workIn(m_document), toPath(m_folder.path()));
    // Named by its contents, so that the same work is listed once, and no other is overwritten.
    const QString file = m_folder.filePath(QCryptographicHash::hash(text, QCryptographicHash::Sha256).toHex().left(16) +
                                           shown(workEnding));
    m_folder.mkpath(".");
    writeFileAtomically(toPath(file), text, true);
    const bool isWhole =
        std::ranges::all_of(bothSides, [this](Side side) { return m_document.opened(side).checkpoint != nullptr; });
    if (const QString earlier = std::exchange(m_current, file); isWhole && !earlier.isEmpty() && earlier != file) {
        QFile::remove(earlier);
    }
}

void RecentWork::open(const PieceOfWork& work, const QString& file)
{
    openWork(m_document, work);
    m_current = QFileInfo(file).dir() == m_folder ? file : QString();
}

void RecentWork::clear()
{
    m_folder.removeRecursively();
}

} // namespace ckptscope::gui
