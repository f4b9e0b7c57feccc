#include "app/gui/file_commands.h"

#include "app/gui/common/text.h"
#include "app/gui/dialogs/export_dialog.h"

#include <QFileDialog>
#include <QMessageBox>

namespace ckptscope::gui {
namespace {

QString rulesFilter()
{
    return FileCommands::tr("Rules (*.json);;All files (*)");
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
    return {};
}

void FileCommands::openFile(Side side)
{
    // No filter: formats are told by content, and checkpoints have every ending.
    const QString path = QFileDialog::getOpenFileName(m_window, tr("Open a %1").arg(nameOf(side)), startFolder(side));
    if (!path.isEmpty()) {
        m_document.open(side, toPath(path));
    }
}

void FileCommands::openFolder(Side side)
{
    const QString path =
        QFileDialog::getExistingDirectory(m_window, tr("Open a %1 folder").arg(nameOf(side)), startFolder(side));
    if (!path.isEmpty()) {
        m_document.open(side, toPath(path));
    }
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

bool FileCommands::mayDiscardRules()
{
    if (!m_document.hasUnsavedRules()) {
        return true;
    }
    const auto answer =
        QMessageBox::question(m_window, tr("Unsaved rules"), tr("Save the rules before closing?"),
                              QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, QMessageBox::Save);
    return answer == QMessageBox::Discard || (answer == QMessageBox::Save && saveRules());
}

void FileCommands::exportCheckpoint()
{
    auto* dialog = new ExportDialog(m_document.comparison()->plan, {toPath(m_document.rulesPath())}, m_window);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->open();
}

bool FileCommands::attempt(const QString& title, const std::function<void()>& work)
{
    try {
        work();
        return true;
    } catch (const std::exception& error) {
        QMessageBox box(QMessageBox::Warning, title, {}, QMessageBox::Ok, m_window);
        box.setTextFormat(Qt::PlainText);
        box.setText(shown(error.what()));
        box.exec();
        return false;
    }
}

} // namespace ckptscope::gui
