#include "app/gui/dialogs/average_dialog.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/dialogs/open_dialog.h"
#include "core/io/error.h"
#include "core/text/wording.h"

#include <QDialogButtonBox>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QTreeWidget>
#include <QVBoxLayout>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ckptscope::gui {
namespace {

enum AverageColumn { TitleColumn, WeightColumn };

QLineEdit* weightField(const QTreeWidget& list, int line)
{
    return static_cast<QLineEdit*>(list.itemWidget(list.topLevelItem(line), WeightColumn));
}

} // namespace

AverageDialog::AverageDialog(Document& document, QWidget* parent)
    : QDialog(parent), m_document(document), m_list(new QTreeWidget), m_outcome(messageLabel(""))
{
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(tr("Average Checkpoints"));
    resize(620, 440);
    styleAsList(m_list, tr("Checkpoints to average"), {tr("Checkpoint"), tr("Weight")});
    m_list->setSelectionMode(QAbstractItemView::NoSelection);
    m_list->header()->setStretchLastSection(false);
    m_list->header()->setSectionResizeMode(TitleColumn, QHeaderView::Stretch);
    m_outcome->setAccessibleName(tr("What is averaged"));

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    m_ok = buttons->addButton(tr("&Average"), QDialogButtonBox::AcceptRole);
    m_ok->setProperty("primary", true);
    m_ok->setDefault(true);
    QPushButton* add = buttons->addButton(tr("Add a &File…"), QDialogButtonBox::ActionRole);
    add->setAutoDefault(false);

    auto* layout = new QVBoxLayout(this);
    layout->addWidget(m_list, 1);
    layout->addWidget(m_outcome);
    layout->addWidget(wrappedLabel(tr("Weights are not normalised, so −1, 1, 1 adds two fine-tunings to their base. "
                                      "Integer and boolean tensors stay those of the open checkpoint."),
                                   "muted"));
    layout->addWidget(buttons);

    const Opened& opened = document.opened(Side::Checkpoint);
    const std::string& path = opened.checkpoint->path();
    const StepSelection& steps = opened.checkpoint->contents().steps;
    addMember(tr("%1 (open)").arg(steps.all.empty() ? fileTitle(path) : shown(steps.chosen)), {}, true);
    m_list->topLevelItem(0)->setFlags(Qt::ItemIsEnabled);
    std::vector<std::string> names = numberedSteps(steps);
    std::ranges::reverse(names);
    for (const std::string& name : names) {
        if (name != steps.chosen) {
            addMember(shown(name),
                      {std::ranges::find(steps.all, name, &Step::name)->location.path(),
                       {opened.options.root, std::nullopt, opened.options.useMasters}},
                      false);
        }
    }

    connect(m_list, &QTreeWidget::itemChanged, this, &AverageDialog::refresh);
    connect(buttons, &QDialogButtonBox::accepted, this, &AverageDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(add, &QPushButton::clicked, this, [this, folder = folderAround(path)] {
        if (const QString file = askForFileOrFolder(this, tr("Average With"), folder); !file.isEmpty()) {
            addFile(file);
        }
    });
    refresh();
}

void AverageDialog::addFile(const QString& path)
{
    const OpenOptions& options = m_document.opened(Side::Checkpoint).options;
    addMember(fileTitle(toPath(path)), {toPath(path), {options.root, std::nullopt, options.useMasters}}, true);
    refresh();
}

void AverageDialog::addMember(const QString& title, const AveragedMember& member, bool isChosen)
{
    const QSignalBlocker quiet(m_list);
    m_members.push_back(member);
    auto* item = new QTreeWidgetItem(m_list, {title});
    item->setCheckState(TitleColumn, isChosen ? Qt::Checked : Qt::Unchecked);
    item->setToolTip(TitleColumn, plainToolTip(fromPath(member.path)));
    auto* weight = new QLineEdit;
    weight->setAccessibleName(tr("Weight %1").arg(m_members.size()));
    m_list->setItemWidget(item, WeightColumn, weight);
    connect(weight, &QLineEdit::textChanged, this, &AverageDialog::refresh);
}

std::vector<int> AverageDialog::chosenLines() const
{
    std::vector<int> lines(m_members.size());
    std::iota(lines.begin(), lines.end(), 0);
    std::erase_if(lines,
                  [this](int line) { return m_list->topLevelItem(line)->checkState(TitleColumn) != Qt::Checked; });
    return lines;
}

std::vector<double> AverageDialog::weights() const
{
    const std::vector<int> lines = chosenLines();
    if (std::ranges::all_of(lines,
                            [this](int line) { return weightField(*m_list, line)->text().trimmed().isEmpty(); })) {
        return {};
    }
    std::vector<double> weights;
    for (const int line : lines) {
        bool isNumber = false;
        weights.push_back(weightField(*m_list, line)->text().replace(u'−', u'-').toDouble(&isNumber));
        if (!isNumber || !std::isfinite(weights.back())) {
            throw Error(ErrorKind::BadArgument, {}, "give each a weight such as 0.5, or none of them");
        }
    }
    return weights;
}

void AverageDialog::refresh()
{
    const std::vector<int> lines = chosenLines();
    for (int line = 0; line < m_list->topLevelItemCount(); ++line) {
        const bool isChosen = std::ranges::count(lines, line) > 0;
        weightField(*m_list, line)->setEnabled(isChosen);
        weightField(*m_list, line)->setPlaceholderText(isChosen ? QString("1/%1").arg(lines.size()) : QString());
    }
    try {
        if (std::ranges::any_of(m_document.rules(), [](const Rule& rule) { return kindName(rule) == "average"; })) {
            throw Error(ErrorKind::BadArgument, {}, "the rules average already; edit those, or remove them first");
        }
        const std::vector<double> given = weights();
        showMessage(m_outcome, lines.size() < 2 ? tr("Tick further steps, or add a file.")
                               : given.empty()  ? tr("The mean of %1 checkpoints.").arg(lines.size())
                                                : tr("A sum of %1 checkpoints, whose weights add up to %2.")
                                                      .arg(lines.size())
                                                      .arg(std::reduce(given.begin(), given.end())));
        m_ok->setEnabled(lines.size() >= 2);
    } catch (const Error& error) {
        showMessage(m_outcome, sentence(error.cause()));
        m_ok->setEnabled(false);
    }
}

void AverageDialog::accept()
{
    if (!m_ok->isEnabled()) {
        return;
    }
    std::vector<AveragedMember> others;
    const std::vector<int> lines = chosenLines();
    std::transform(lines.begin() + 1, lines.end(), std::back_inserter(others),
                   [this](int line) { return m_members[line]; });
    m_document.editRules(tr("average"), withAveraging(m_document.rules(), others, weights()));
    QDialog::accept();
}

} // namespace ckptscope::gui
