#include "app/gui/values/values_panel.h"

#include "app/gui/common/bar_plot.h"
#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/values/change_model.h"
#include "app/gui/values/heatmap_view.h"
#include "core/text/wording.h"
#include "core/values/numbers.h"

#include <QGridLayout>
#include <QHeaderView>
#include <QLineEdit>
#include <QPushButton>
#include <QTableView>

#include <cmath>
#include <mutex>

namespace ckptscope::gui {
namespace {

/// More than this is read only when the user asks.
constexpr int64_t mostBytesUnasked = 512'000'000;

std::optional<double> toleranceIn(const QLineEdit* field)
{
    bool isNumber = true;
    const double value = field->text().trimmed().isEmpty() ? 0 : field->text().toDouble(&isNumber);
    return isNumber && std::isfinite(value) && value >= 0 ? std::optional(value) : std::nullopt;
}

} // namespace

ValuesPanel::ValuesPanel(Document& document)
    : m_document(document),
      m_run(new QPushButton),
      m_status(messageLabel("")),
      m_absolute(new QLineEdit),
      m_relative(new QLineEdit),
      m_model(new ChangeModel(this)),
      m_table(new QTableView),
      m_plot(new BarPlot(tr("Relative change by layer"))),
      m_heatmap(new HeatmapView(tr("Heatmap of the difference")))
{
    m_table->setModel(m_model);
    styleAsList(m_table, tr("Changes by tensor"));
    m_table->setTextElideMode(Qt::ElideLeft);
    m_table->horizontalHeader()->setSectionResizeMode(ChangeModel::KeyColumn, QHeaderView::Stretch);
    m_table->horizontalHeader()->setSortIndicator(ChangeModel::RelativeColumn, Qt::AscendingOrder);
    m_table->setSortingEnabled(true);
    m_table->horizontalHeader()->setSortIndicatorShown(false); // it would cover the titles of numbers
    for (int column = 0; column < ChangeModel::ColumnCount; ++column) {
        m_table->setColumnWidth(column,
                                fontMetrics().horizontalAdvance(column == 0 ? tr("≠ different")
                                                                : column == ChangeModel::CosineColumn ? "-0.0000000"
                                                                                                      : "0.000e-00") +
                                    10);
    }
    m_table
        ->addAction(tr("Sort by the Next Column"), Qt::Key_S, this,
                    [this] {
                        const int column = m_table->horizontalHeader()->sortIndicatorSection();
                        m_table->sortByColumn((column + 1) % ChangeModel::ColumnCount, Qt::AscendingOrder);
                    })
        ->setShortcutContext(Qt::WidgetShortcut);
    m_plot->setFocusPolicy(Qt::TabFocus);
    m_heatmap->setPlaceholder(tr("Select a line"));

    auto* layout = new QGridLayout(this);
    layout->setContentsMargins(8, 8, 8, 4);
    layout->setVerticalSpacing(4);
    layout->setHorizontalSpacing(12);
    layout->addLayout(createControls(), 0, 0, 1, 2);
    layout->addWidget(m_status, 1, 0, 1, 2);
    layout->addWidget(m_table, 2, 0, 1, 2);
    layout->setRowStretch(2, 3);
    layout->setRowStretch(4, 1);
    for (const auto& [column, title, plot] : {std::tuple<int, QString, QWidget*>(0, tr("Change by layer"), m_plot),
                                              std::tuple<int, QString, QWidget*>(1, tr("Difference"), m_heatmap)}) {
        layout->addWidget(plainLabel(title, "muted"), 3, column);
        layout->addWidget(plot, 4, column);
        layout->setColumnStretch(column, 3 - column);
    }

    connect(&document, &Document::comparisonChanged, this, &ValuesPanel::reset);
    connect(m_table->selectionModel(), &QItemSelectionModel::selectionChanged, this,
            [this](const QItemSelection& chosen) { showLine(chosen.isEmpty() ? -1 : chosen[0].top()); });
    connect(m_model, &QAbstractItemModel::modelReset, this, [this] { showLine(-1); });
    connect(m_plot, &BarPlot::chosen, this, &ValuesPanel::showLayer);
    connect(m_table, &QTableView::doubleClicked, this, &ValuesPanel::differenceWanted);
    connect(m_heatmap, &HeatmapView::elementChosen, this, &ValuesPanel::differenceWanted);
    reset();
}

QLayout* ValuesPanel::createControls()
{
    m_status->setAccessibleName(tr("Result of the comparison"));
    auto* row = new QHBoxLayout;
    row->setSpacing(6);
    row->addWidget(m_run);
    row->addStretch();
    for (const auto& [field, name] : {std::pair(m_absolute, "atol"), std::pair(m_relative, "rtol")}) {
        field->setAccessibleName(name);
        field->setPlaceholderText(name);
        field->setToolTip(tr("Values are close if |a − b| ≤ atol + rtol × |b|, where b is the model’s"));
        field->setFixedWidth(fontMetrics().horizontalAdvance("0.00001") + 14);
        connect(field, &QLineEdit::returnPressed, this, &ValuesPanel::start);
        row->addWidget(field);
    }
    connect(m_run, &QPushButton::clicked, this,
            [this] { m_job.isRunning() ? stop(tr("Stopped. The list is not complete.")) : start(); });
    return row;
}

void ValuesPanel::reset()
{
    m_comparison = m_document.comparison();
    const PlanPtr& plan = m_comparison->plan;
    m_model->reset(plan);
    m_layers.clear();
    m_plot->setBars({}, {}, {});
    m_changes.reset();
    m_isDue = m_comparison->hasBothSides() && plan->checkpoint->hasValues() && plan->model->hasValues();
    m_run->setEnabled(m_isDue);
    stop(m_isDue ? QString() : tr("This needs values on both sides."));
    emit changesChanged();
    if (isVisible()) {
        showEvent(nullptr);
    }
}

void ValuesPanel::reportDamage()
{
    const PlanPtr plan = m_comparison->plan;
    PerSide<std::vector<HealthEntry>> damage;
    for (const auto& [index, change, failure] : *m_changes) {
        const Target& target = plan->targets[index];
        if (change.nansA + change.infinitiesA > 0) {
            damage.checkpoint.push_back(nonFiniteEntry(plan->sourceKeys(target), change.nansA, change.infinitiesA));
        }
        if (change.nansB + change.infinitiesB > 0) {
            damage.model.push_back(nonFiniteEntry({target.key}, change.nansB, change.infinitiesB));
        }
    }
    m_document.noteDamage(plan->checkpoint, damage.checkpoint);
    m_document.noteDamage(plan->model, damage.model);
}

void ValuesPanel::showEvent(QShowEvent* /*event*/)
{
    if (!std::exchange(m_isDue, false)) {
        return;
    }
    int64_t bytes = 0;
    for (const Target& target : m_comparison->plan->targets) {
        bytes += target.status == Status::Matched && target.tensor
                     ? target.tensor->byteSize() + target.expected->byteSize()
                     : 0;
    }
    bytes <= mostBytesUnasked ? start() : stop(tr("It reads %1.").arg(shown(shortBytes(bytes))));
}

void ValuesPanel::start()
{
    const auto absolute = toleranceIn(m_absolute);
    const auto relative = toleranceIn(m_relative);
    if (!m_run->isEnabled()) {
        return;
    }
    if (!absolute || !relative) {
        stop(tr("⚠ A tolerance is a number that is 0 or more."));
        return;
    }
    struct Mailbox {
        std::mutex mutex;
        std::vector<TensorChange> changes;
    };
    const auto mailbox = std::make_shared<Mailbox>();
    const auto collect = [this, mailbox] {
        const std::scoped_lock lock(mailbox->mutex);
        m_model->append(std::exchange(mailbox->changes, {}));
    };
    m_isDue = false;
    m_changes.reset();
    emit changesChanged();
    m_model->reset(m_comparison->plan);
    m_run->setText(tr("Stop"));
    showMessage(m_status, tr("Comparing…"));
    m_job.start(
        [plan = m_comparison->plan, tolerance = Tolerance{*absolute, *relative}, mailbox](const Work& work) {
            return changesByLayer(*plan, compareValues(*plan, tolerance, work, [&mailbox](const TensorChange& change) {
                const std::scoped_lock lock(mailbox->mutex);
                mailbox->changes.push_back(change);
            }));
        },
        [this, collect](const std::vector<LayerChange>& layers) {
            collect();
            m_layers = layers;
            finish();
        },
        [this](const std::exception& error) { stop("⚠ " + failureText(error)); },
        [this, collect](double share) {
            collect();
            showMessage(m_status, tr("Comparing… %1%").arg(static_cast<int>(share * 100)));
        });
}

void ValuesPanel::stop(const QString& text)
{
    m_job.cancel();
    m_run->setText(tr("Compare"));
    showMessage(m_status, text);
}

void ValuesPanel::finish()
{
    m_changes = std::make_shared<std::vector<TensorChange>>(m_model->changes());
    stop((sentence(ChangeTally(*m_changes).text()) + " " + sentence(notComparedText(*m_comparison->plan))).trimmed());
    std::vector<BarPlot::Bar> bars;
    for (const LayerChange& layer : m_layers) {
        bars.push_back({layer.change.relative(), shown(layer.name + ": " + layer.text())});
    }
    m_plot->setBars(bars, m_layers.empty() ? "" : shown(m_layers.front().name),
                    m_layers.empty() ? "" : shown(m_layers.back().name));
    const QHeaderView* header = m_table->horizontalHeader();
    m_model->sort(header->sortIndicatorSection(), header->sortIndicatorOrder());
    emit changesChanged();
    reportDamage();
}

void ValuesPanel::showLine(int line)
{
    if (line < 0) {
        m_heatmap->setTensor(nullptr, false);
        m_plot->setCurrent(-1);
        return;
    }
    const TensorChange& chosen = m_model->changes()[line];
    const Target& target = m_comparison->plan->targets[chosen.target];
    m_heatmap->setTensor(chosen.failure.empty() ? differenceOf(target.tensor, target.expected) : nullptr, false);
    const auto layer = std::ranges::find_if(
        m_layers, [&](const LayerChange& each) { return std::ranges::binary_search(each.targets, chosen.target); });
    m_plot->setCurrent(layer == m_layers.end() ? -1 : static_cast<int>(layer - m_layers.begin()));
    emit rowChosen(Side::Model, m_comparison->sides.model.tree->rowOfWeight(chosen.target));
}

/// Goes to the tensor that has changed the most there.
void ValuesPanel::showLayer(int layer)
{
    const std::vector<TensorChange>& changes = m_model->changes();
    const auto most = std::ranges::max_element(changes, {}, [&](const TensorChange& each) {
        return std::ranges::binary_search(m_layers[layer].targets, each.target) ? each.change.relative() : -1;
    });
    m_table->setCurrentIndex(m_model->index(static_cast<int>(most - changes.begin()), 0));
}

} // namespace ckptscope::gui
