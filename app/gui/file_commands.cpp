#include "app/gui/file_commands.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/dialogs/export_dialog.h"
#include "app/gui/dialogs/export_form.h"
#include "app/gui/dialogs/open_dialog.h"
#include "app/gui/dialogs/paste_dialog.h"
#include "app/gui/dialogs/place_dialog.h"
#include "app/gui/dialogs/python_dialog.h"
#include "app/gui/session/settings.h"
#include "core/io/platform/atomic_output.h"
#include "core/model/model.h"

#include <QCryptographicHash>
#include <QFileDialog>
#include <QMenu>
#include <QStandardPaths>

namespace ckptscope::gui {
namespace {

QString rulesFilter()
{
    return FileCommands::tr("Rules (*.json);;All files (*)");
}

/// So that a copied command, and a saved piece of work, can name it.
std::filesystem::path keptAsFile(const std::string& text)
{
    const QByteArray hash = QCryptographicHash::hash(text, QCryptographicHash::Sha256).toHex().left(8);
    const QDir data(QStandardPaths::writableLocation(QStandardPaths::GenericDataLocation));
    const QDir folder = data.mkpath("ckptscope") ? QDir(data.filePath("ckptscope")) : QDir::temp();
    const std::filesystem::path path = toPath(folder.filePath(pastedErrorStem.toString() + hash + ".txt"));
    writeFileAtomically(path, text, true);
    return path;
}

} // namespace

FileCommands::FileCommands(Document& document, QWidget* window)
    : QObject(window), m_document(document), m_window(window)
{
}

QString FileCommands::startFolder(Side side) const
{
    for (const Side each : {side, opposite(side)}) {
        if (const CheckpointPtr& checkpoint = m_document.opened(each).checkpoint) {
            if (const QFileInfo file(fromPath(checkpoint->path())); file.exists()) {
                return file.absolutePath();
            }
        }
    }
    return QDir::currentPath();
}

void FileCommands::open(Side side)
{
    const QString path = askForFileOrFolder(m_window, tr("Open a %1").arg(nameOf(side)), startFolder(side));
    if (!path.isEmpty()) {
        emit chosen(side, path);
    }
}

void FileCommands::openFrom(Side side)
{
    const CheckpointPtr& open = m_document.opened(side).checkpoint ? m_document.opened(side).checkpoint
                                                                   : m_document.opened(opposite(side)).checkpoint;
    const QString path =
        askForPlace(m_window, tr("Open a %1 from").arg(nameOf(side)), open ? folderAround(open->path()) : QString());
    if (!path.isEmpty()) {
        emit chosen(side, path);
    }
}

void FileCommands::describeFromPython()
{
    if (!m_python) {
        m_python = new PythonDialog(m_window);
        connect(m_python, &PythonDialog::described, this,
                [this](const std::filesystem::path& file) { m_document.open(Side::Model, file); });
    }
    m_python->open();
}

void FileCommands::pasteError()
{
    const auto summarise = [checkpoint = m_document.opened(Side::Checkpoint).checkpoint](const std::string& text) {
        const CheckpointPtr model = modelFromError(memorySource({}, text), checkpoint);
        QStringList lines;
        if (checkpoint) {
            const Tally keys = makePlan(checkpoint, model, {}).keys;
            for (const Status status : {Status::Matched, Status::Missing, Status::Unexpected, Status::ShapeMismatch}) {
                lines << statusCount(status, keys[status]);
            }
        }
        lines = QStringList{checkpoint ? lines.join("   ")
                                       : tr("The checkpoint that failed to load will give the other keys.")};
        for (const std::string& warning : model->warnings()) {
            lines << "⚠ " + sentence(warning);
        }
        return lines.join('\n');
    };
    auto* dialog = new PasteDialog(
        tr("Model from a Pasted Error"),
        tr("Paste what load_state_dict, from_pretrained or your loader printed about this checkpoint, with or without "
           "the traceback. The model is then the checkpoint’s keys, less the unexpected, plus the missing."),
        "RuntimeError: Error(s) in loading state_dict for …", summarise, m_window);
    connect(dialog, &PasteDialog::taken, this, [this](const std::string& text) {
        attempt(tr("The error was not taken"), [&] { m_document.open(Side::Model, keptAsFile(text)); });
    });
    dialog->open();
}

void FileCommands::loadRules()
{
    // Nothing is asked about the present rules, as Undo brings them back.
    const QString path =
        QFileDialog::getOpenFileName(m_window, tr("Load Rules"), m_document.rulesPath(), rulesFilter());
    if (!path.isEmpty()) {
        attempt(tr("The rules were not loaded"), [&] { m_document.loadRules(path); });
    }
}

bool FileCommands::saveRules()
{
    const QString path = m_document.rulesPath();
    return path.isEmpty() ? saveRulesAs()
                          : attempt(tr("The rules were not saved"), [&] { m_document.saveRules(path); });
}

bool FileCommands::saveRulesAs()
{
    const QString suggestion = m_document.rulesPath().isEmpty() ? "rules.json" : m_document.rulesPath();
    QFileDialog dialog(m_window, tr("Save Rules"), suggestion, rulesFilter());
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix("json");
    const QString path = dialog.exec() == QDialog::Accepted ? dialog.selectedFiles().value(0) : QString();
    return !path.isEmpty() && attempt(tr("The rules were not saved"), [&] { m_document.saveRules(path); });
}

void FileCommands::exportCheckpoint()
{
    auto* dialog = new ExportDialog(m_document, m_window);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->form()->restore(settings().value("export/choices").toMap());
    connect(dialog, &QDialog::finished, this,
            [dialog] { settings().setValue("export/choices", dialog->form()->choices()); });
    dialog->open();
}

bool FileCommands::attempt(const QString& title, const std::function<void()>& work)
{
    try {
        work();
        return true;
    } catch (const std::exception& error) {
        emit failed(title + ". " + failureText(error));
        return false;
    }
}

QMenu* FileCommands::createRecentMenu(Side side)
{
    auto* menu = new QMenu(side == Side::Model ? tr("Rece&nt Model") : tr("&Recent Checkpoint"), m_window);
    connect(menu, &QMenu::aboutToShow, this, [this, menu, side] {
        menu->clear();
        const QStringList files = recentFiles();
        for (const QString& path : files) {
            menu->addAction(plainMenuText(path), this, [this, side, path] { m_document.open(side, toPath(path)); });
        }
        menu->addSeparator();
        menu->addAction(tr("Clear the List"), this, &clearRecentFiles)->setEnabled(!files.isEmpty());
    });
    return menu;
}

QMenu* FileCommands::createOpenMenu(Side side)
{
    const bool isModel = side == Side::Model;
    auto* menu = new QMenu(m_window);
    menu->addAction(isModel ? tr("Open &Model…") : tr("&Open Checkpoint…"), isModel ? tr("Ctrl+M") : tr("Ctrl+O"), this,
                    [this, side] { open(side); });
    QAction* from =
        menu->addAction(isModel ? tr("Open Model from…") : tr("Open &from…"),
                        isModel ? tr("Ctrl+Alt+M") : tr("Ctrl+Alt+O"), this, [this, side] { openFrom(side); });
    m_openFromAction = isModel ? m_openFromAction : from;
    menu->addMenu(createRecentMenu(side));
    if (isModel) {
        m_pythonAction =
            menu->addAction(tr("Model from &Python…"), tr("Ctrl+P"), this, &FileCommands::describeFromPython);
        m_pasteAction =
            menu->addAction(tr("Model from a Pas&ted Error…"), tr("Ctrl+Shift+V"), this, &FileCommands::pasteError);
    }
    QAction* close = menu->addAction(isModel ? tr("Close Model") : tr("Close Checkpoint"), this,
                                     [this, side] { m_document.close(side); });
    close->setEnabled(false);
    if (!isModel) {
        QAction* masters = menu->addAction(tr("Use fp32 Master &Weights"), this,
                                           [this, side](bool use) { m_document.setUseMasters(side, use); });
        masters->setCheckable(true);
        masters->setVisible(false);
        connect(&m_document, &Document::sidesChanged, masters, [this, masters, side] {
            const Opened& opened = m_document.opened(side);
            masters->setVisible(opened.checkpoint && opened.checkpoint->contents().weightsRoot);
            masters->setChecked(opened.options.useMasters);
        });
    }
    connect(&m_document, &Document::sidesChanged, close,
            [this, close, side] { close->setEnabled(m_document.opened(side).checkpoint != nullptr); });
    return menu;
}

} // namespace ckptscope::gui
