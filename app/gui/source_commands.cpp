#include "app/gui/source_commands.h"

#include "app/gui/common/banner.h"
#include "app/gui/common/text.h"
#include "app/gui/dialogs/average_dialog.h"
#include "app/gui/dialogs/open_dialog.h"
#include "app/gui/rule_editor/rule_dialog.h"
#include "core/remap/sources.h"

#include <QMenu>

#include <algorithm>
#include <array>

namespace ckptscope::gui {

SourceCommands::SourceCommands(Document& document, QWidget* window)
    : QObject(window), m_document(document), m_window(window), m_dropped(new Banner(tr("A second checkpoint")))
{
    connect(&document, &Document::fileOpened, m_dropped, &QWidget::hide);
}

void SourceCommands::addActionsTo(QMenu& menu)
{
    const auto choose = [this] {
        const QString folder = folderAround(m_document.opened(Side::Checkpoint).checkpoint->path());
        if (const QString path = askForFileOrFolder(m_window, tr("Add a Source"), folder); !path.isEmpty()) {
            addSource(path);
        }
    };
    const std::array actions{menu.addAction(tr("Add a So&urce…"), this, choose),
                             menu.addAction(tr("Avera&ge…"), this, [this] { average({}); })};
    const auto enable = [this, actions] {
        const bool isOpen = m_document.opened(Side::Checkpoint).checkpoint != nullptr;
        std::ranges::for_each(actions, [isOpen](QAction* action) { action->setEnabled(isOpen); });
        m_dropped->setVisible(isOpen && m_dropped->isVisible());
    };
    connect(&m_document, &Document::sidesChanged, this, enable);
    enable();
}

void SourceCommands::offer(const QString& path)
{
    m_dropped->offer(tr("A checkpoint is open already. What should become of %1?").arg(fileTitle(toPath(path))),
                     {{tr("Open it instead"), [this, path] { emit openInstead(path); }},
                      {tr("Take keys from it…"), [this, path] { addSource(path); }},
                      {tr("Average with it…"), [this, path] { average(path); }},
                      {tr("Cancel")}});
}

void SourceCommands::addSource(const QString& path)
{
    const Rule source = sourceRule(toPath(path), {}, m_document.rules());
    RuleDialog::add(m_document, m_document.rules().size(), {source, {MapRule{"^" + sourceRuleOf(source)->scope(), ""}}},
                    m_window, 1);
}

void SourceCommands::average(const QString& path)
{
    auto* dialog = new AverageDialog(m_document, m_window);
    if (!path.isEmpty()) {
        dialog->addFile(path);
    }
    dialog->open();
}

} // namespace ckptscope::gui
