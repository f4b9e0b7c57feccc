#include "app/gui/session/recovery.h"

#include "app/gui/common/banner.h"
#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "core/io/platform/local_file.h"

#include <QDateTime>
#include <QSettings>
#include <QStandardPaths>
#include <QUuid>

#include <fstream>

namespace ckptscope::gui {
namespace {

QString groupOf(Side side)
{
    return side == Side::Checkpoint ? "checkpoint/" : "model/";
}

} // namespace

Recovery::Recovery(Document& document, Banner* banner)
    : QObject(banner),
      m_document(document),
      m_banner(banner),
      m_folder(QStandardPaths::writableLocation(QStandardPaths::GenericDataLocation) + "/ckptscope/recovery"),
      m_name(QUuid::createUuid().toString(QUuid::Id128))
{
    connect(&document, &Document::rulesChanged, this, &Recovery::keepCopy);
    offerLeftovers();
}

std::unique_ptr<QLockFile> Recovery::lock(const QString& name) const
{
    auto file = std::make_unique<QLockFile>(m_folder.filePath(name + ".lock"));
    file->setStaleLockTime(0); // stale only once its process is gone
    return file->tryLock() ? std::move(file) : nullptr;
}

void Recovery::keepCopy()
{
    if (!m_document.hasUnsavedRules()) {
        discard();
        return;
    }
    if (!m_lock && m_folder.mkpath(".")) {
        m_lock = lock(m_name);
    }
    if (!m_lock) {
        return;
    }
    QSettings files(m_folder.filePath(m_name + ".ini"), QSettings::IniFormat);
    files.clear();
    for (const Side side : bothSides) {
        if (const CheckpointPtr& checkpoint = m_document.opened(side).checkpoint) {
            const OpenOptions& options = m_document.opened(side).options;
            files.setValue(groupOf(side) + "path", wholePathText(fromPath(checkpoint->path())));
            files.setValue(groupOf(side) + "root", QByteArray::fromStdString(rootName(checkpoint->root())));
            files.setValue(groupOf(side) + "step", QByteArray::fromStdString(checkpoint->contents().steps.chosen));
            files.setValue(groupOf(side) + "masters", options.useMasters);
        }
    }
    // Not flushed, which would stall every edit. The rename is enough for a crash of the program.
    const std::filesystem::path draft = toPath(m_folder.filePath(m_name + ".new"));
    if (std::ofstream(draft) << decidedRulesText(m_document.decidedRules(), draft.parent_path()) << std::flush) {
        std::error_code ignored;
        std::filesystem::rename(draft, toPath(m_folder.filePath(m_name + ".json")), ignored);
    }
}

void Recovery::discard()
{
    if (m_lock) {
        remove(m_name);
        m_lock.reset();
    }
}

void Recovery::remove(const QString& name)
{
    for (const char* ending : {".json", ".ini", ".new"}) {
        m_folder.remove(name + ending);
    }
}

void Recovery::offerLeftovers()
{
    m_folder.refresh();
    for (const QFileInfo& file : m_folder.entryInfoList({"*.json"}, QDir::Files, QDir::Time)) {
        const QString name = file.baseName();
        if (name == m_name || !lock(name)) {
            continue;
        }
        const QString path =
            QSettings(m_folder.filePath(name + ".ini"), QSettings::IniFormat).value("checkpoint/path").toString();
        const auto discardThem = [this, name] {
            remove(name);
            offerLeftovers();
        };
        m_banner->offer(
            tr("The rules for %1 were not saved when the window last closed (%2).")
                .arg(path.isEmpty() ? tr("a checkpoint") : path,
                     QLocale().toString(file.lastModified(), QLocale::ShortFormat)),
            {{tr("Restore them"), [this, name] { restore(name); }}, {tr("Discard"), discardThem}, {tr("Later")}});
        return;
    }
}

void Recovery::restore(const QString& name)
{
    try {
        m_document.restore(readDecidedRules(*openLocalFile(toPath(m_folder.filePath(name + ".json")))));
    } catch (const std::exception& error) {
        m_banner->showError(failureText(error));
        return;
    }
    const QSettings files(m_folder.filePath(name + ".ini"), QSettings::IniFormat);
    for (const Side side : bothSides) {
        const auto text = [&](const char* field) {
            const std::string value = files.value(groupOf(side) + field).toByteArray().toStdString();
            return value.empty() ? std::nullopt : std::optional(value);
        };
        const QString path = files.value(groupOf(side) + "path").toString();
        if (mayExist(path) && !m_document.opened(side).checkpoint) {
            m_document.open(side, toPath(path),
                            {text("root"), text("step"), files.value(groupOf(side) + "masters").toBool()});
        }
    }
    remove(name);
}

} // namespace ckptscope::gui
