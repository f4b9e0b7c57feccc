#include "app/gui/compare/side_header.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "core/io/text.h"

#include <QBoxLayout>
#include <QMenu>
#include <QToolButton>

namespace ckptscope::gui {
namespace {

QToolButton* menuButton(QMenu* menu, const QString& accessibleName)
{
    auto* button = new QToolButton;
    button->setPopupMode(QToolButton::InstantPopup);
    button->setMenu(menu);
    button->setAccessibleName(accessibleName);
    return button;
}

QString rootLabel(const std::string& root)
{
    return root.empty() ? SideHeader::tr("top level") : plainMenuText(shown(root));
}

} // namespace

SideHeader::SideHeader(Document& document, Side side, QMenu* openMenu)
    : m_document(document),
      m_side(side),
      m_summary(new ElidedLabel("muted")),
      m_path(new ElidedLabel("title", Qt::ElideMiddle)),
      m_root(menuButton(new QMenu(this), tr("Weights root of the %1").arg(nameOf(side)))),
      m_open(menuButton(openMenu, tr("Open a %1").arg(nameOf(side)))),
      m_failure(messageLabel("bad"))
{
    setObjectName("card");
    m_failure->setAccessibleName(tr("Why the %1 did not open").arg(nameOf(side)));
    QLabel* role = plainLabel(nameOf(side).toUpper(), "muted");
    role->setStyleSheet("font-weight: 600; font-size: 8pt");

    auto* top = new QHBoxLayout;
    top->addWidget(role);
    top->addSpacing(8);
    top->addWidget(m_summary, 1);
    auto* bottom = new QHBoxLayout;
    bottom->setSpacing(6);
    bottom->addWidget(m_path, 1);
    bottom->addWidget(m_root);
    bottom->addWidget(m_open);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 6, 6, 6);
    layout->setSpacing(2);
    layout->addLayout(top);
    layout->addLayout(bottom);
    layout->addWidget(m_failure);
    layout->addStretch();

    // Queued, because the root menu is rebuilt and this may be called from one of its actions.
    connect(&document, &Document::sidesChanged, this, &SideHeader::refresh, Qt::QueuedConnection);
    refresh();
}

void SideHeader::refresh()
{
    const CheckpointPtr& checkpoint = m_document.opened(m_side).checkpoint;
    if (const QString opening = m_document.opening(m_side); !opening.isEmpty()) {
        m_summary->setFullText(tr("Opening…"));
        m_path->setFullText(opening);
    } else {
        m_summary->setFullText(checkpoint ? shown(summaryOf(*checkpoint)) : QString());
        m_path->setFullText(checkpoint ? shown(checkpoint->path()) : tr("Nothing is open"));
    }
    m_open->setText(checkpoint ? tr("Change ▾") : tr("Open ▾"));
    showMessage(m_failure, m_document.failure(m_side));

    m_root->setVisible(checkpoint && (checkpoint->rootCandidates().size() > 1 || !checkpoint->root().empty()));
    if (checkpoint) {
        m_root->setText(tr("root: %1 ▾").arg(rootLabel(checkpoint->root())));
        fillRootMenu(*checkpoint);
    }
}

void SideHeader::fillRootMenu(const Checkpoint& checkpoint)
{
    constexpr size_t mostRoots = 40;
    const std::span candidates(checkpoint.rootCandidates());
    m_root->menu()->clear();
    for (const RootCandidate& candidate : candidates.first(std::min(candidates.size(), mostRoots))) {
        const QString size = shown(counted(candidate.tensors, "tensor") + ", " + shortCount(candidate.parameters));
        QAction* action = m_root->menu()->addAction(rootLabel(candidate.path) + "\t" + size);
        action->setCheckable(true);
        action->setChecked(candidate.path == checkpoint.root());
        connect(action, &QAction::triggered, this,
                [this, root = candidate.path] { m_document.chooseRoot(m_side, root); });
    }
}

} // namespace ckptscope::gui
