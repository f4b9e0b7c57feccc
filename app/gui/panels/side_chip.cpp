#include "app/gui/panels/side_chip.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/session/settings.h"
#include "core/places/place.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QFileInfo>
#include <QMenu>
#include <QToolButton>

namespace ckptscope::gui {
namespace {

QString rootLabel(const std::string& root)
{
    return root.empty() ? SideChip::tr("top level") : plainMenuText(shown(root));
}

} // namespace

SideChip::SideChip(Document& document, Side side, QMenu* openMenu)
    : m_document(document),
      m_side(side),
      m_open(menuButton(openMenu, tr("Open a %1").arg(nameOf(side)))),
      m_step(menuButton(new QMenu(this), tr("Step of the %1").arg(nameOf(side)))),
      m_root(menuButton(new QMenu(this), tr("Weights root of the %1").arg(nameOf(side)))),
      m_summary(new ElidedLabel("muted")),
      m_cancel(new QToolButton)
{
    setObjectName("card");
    setAccessibleName(tr("The %1").arg(nameOf(side)));
    m_open->setStyleSheet("font-weight: 600");

    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(4, 2, 8, 2);
    layout->setSpacing(2);
    for (QToolButton* button : {m_open, m_step, m_root}) {
        button->setObjectName("flat");
        layout->addWidget(button);
    }
    layout->addWidget(m_summary, 1);
    m_cancel->setText(tr("Cancel"));
    m_cancel->setObjectName("flat");
    layout->addWidget(m_cancel);
    connect(m_cancel, &QToolButton::clicked, this, [this] { m_document.cancelOpening(m_side); });

    // Queued, because the root menu is rebuilt and this may be called from one of its actions.
    for (const auto signal : {&Document::sidesChanged, &Document::comparisonChanged}) {
        connect(&document, signal, this, &SideChip::refresh, Qt::QueuedConnection);
    }
    refresh();
}

QSize SideChip::sizeHint() const
{
    return QFrame::sizeHint() + QSize(m_summary->sizeHint().width(), 0);
}

void SideChip::refresh()
{
    const Comparison& comparison = *m_document.comparison();
    const bool isModel = m_side == Side::Model;
    const bool isCompleted =
        isModel && comparison.hasBothSides() && comparison.openedModel == m_document.opened(m_side).checkpoint;
    const Opened& opened = isCompleted ? comparison.sides.model : m_document.opened(m_side);
    const CheckpointPtr& checkpoint = opened.checkpoint;
    const int64_t sources = !isModel && comparison.plan ? std::ssize(comparison.plan->checkpoint->added()) : 0;
    const QString summary =
        (sources > 0 ? tr("and %1 · ").arg(shown(counted(sources, "source"))) : QString()) + shown(opened.summary);
    const QString opening = m_document.opening(m_side);
    const QString path = opening.isEmpty() && checkpoint ? fromPath(checkpoint->path()) : opening;
    const bool isPasted = QFileInfo(path).fileName().startsWith(pastedErrorStem);
    m_open->setText((path.isEmpty() ? tr("Open a %1").arg(nameOf(m_side))
                     : isPasted     ? tr("Pasted error")
                                    : plainMenuText(fileTitle(toPath(path)))) +
                    " ▾");
    m_open->setMinimumWidth(std::min(m_open->sizeHint().width(), fontMetrics().height() * 10)); // a long name gives way
    m_open->setToolTip(plainToolTip(path));
    m_summary->setFullText(!opening.isEmpty()                    ? tr("Opening…")
                           : checkpoint                          ? summary
                           : isModel && comparison.showsResult() ? tr("the result of the rules is shown")
                                                                 : tr("or drop one here"));
    m_cancel->setVisible(hasScheme(toPath(wholePathText(opening))));
    updateGeometry();
    fillStepMenu(checkpoint ? checkpoint->contents().steps : StepSelection());

    // A reader's own root is no choice that the user has to know of.
    m_root->setVisible(checkpoint && (checkpoint->rootCandidates().size() > 1 ||
                                      checkpoint->root() != checkpoint->contents().weightsRoot.value_or("")));
    if (checkpoint) {
        m_root->setText(tr("root: %1 ▾").arg(rootLabel(checkpoint->root())));
        fillRootMenu(*checkpoint);
    }
}

void SideChip::fillStepMenu(const StepSelection& steps)
{
    const QString explanation = tr("%1 is open, because %2").arg(shown(steps.chosen), shown(steps.reason));
    m_step->setVisible(!steps.all.empty());
    const QString chosen = fontMetrics().elidedText(shown(steps.chosen), Qt::ElideLeft, fontMetrics().height() * 10);
    m_step->setText((m_open->text().contains(shown(steps.chosen)) ? tr("step") : plainMenuText(chosen)) + " ▾");
    m_step->setToolTip(plainToolTip(explanation));
    QMenu* menu = m_step->menu();
    menu->clear();
    menu->addAction(plainMenuText(tr("Chosen because %1").arg(shown(steps.reason))))->setEnabled(false);
    menu->addSeparator();
    for (size_t i = steps.all.size(); i-- > 0;) {
        const std::string& name = steps.all[i].name;
        QAction* action =
            menu->addAction(plainMenuText(shown(name)), this, [this, name] { m_document.chooseStep(m_side, name); });
        action->setCheckable(true);
        action->setChecked(name == steps.chosen);
    }
}

void SideChip::fillRootMenu(const Checkpoint& checkpoint)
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
