#include "app/gui/values/tensor_inspector.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/values/element_table.h"
#include "app/gui/values/heatmap_view.h"
#include "app/gui/values/histogram.h"
#include "app/gui/values/statistics_label.h"
#include "core/export/destination.h"
#include "core/export/npy.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QFileDialog>
#include <QPushButton>
#include <QRegularExpression>
#include <QTabWidget>

namespace ckptscope::gui {

TensorInspector::TensorInspector(const Document& document)
    : m_document(document),
      m_title(new ElidedLabel("title", Qt::ElideMiddle)),
      m_roles(new QComboBox),
      m_save(new QPushButton(tr("Save as .npy…"))),
      m_message(messageLabel("muted")),
      m_body(new QWidget),
      m_tabs(new QTabWidget),
      m_heatmap(new HeatmapView(tr("Heatmap"))),
      m_elements(new ElementTable)
{
    m_roles->setAccessibleName(tr("Which tensor"));
    m_roles->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    m_message->setAccessibleName(tr("About the tensor"));
    m_save->setAutoDefault(false);
    BarPlot* histogram = histogramOf(m_heatmap->surveyor());
    histogram->setFocusPolicy(Qt::TabFocus);
    m_tabs->addTab(createHeatmapPage([histogram](bool isOn) { histogram->setLogarithmic(isOn); }), tr("Heatmap"));
    m_tabs->addTab(m_elements, tr("Elements"));
    m_tabs->tabBar()->setAccessibleName(tr("Views of the tensor"));

    auto* top = new QHBoxLayout;
    top->addWidget(m_title, 1);
    top->addWidget(m_roles);
    top->addWidget(m_save);
    auto* numbers = new QHBoxLayout;
    numbers->addWidget(new StatisticsLabel(m_heatmap->surveyor(), true), 1);
    numbers->addWidget(histogram, 1);
    auto* body = new QVBoxLayout(m_body);
    body->setContentsMargins(0, 0, 0, 0);
    body->addLayout(numbers);
    body->addWidget(m_tabs, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 6, 6, 6);
    layout->addLayout(top);
    layout->addWidget(m_message);
    layout->addWidget(m_body, 1);
    layout->addStretch();

    connect(m_roles, &QComboBox::activated, this, [this] { prefer(m_roles->currentText()); });
    connect(m_save, &QPushButton::clicked, this, &TensorInspector::save);
    connect(m_heatmap, &HeatmapView::elementChosen, this, [this](int64_t place) {
        m_tabs->setCurrentWidget(m_elements);
        m_elements->goTo(place);
    });
}

QWidget* TensorInspector::createHeatmapPage(const std::function<void(bool)>& alsoLogarithmic)
{
    auto* tools = new QWidget;
    auto* row = new QHBoxLayout(tools);
    row->setContentsMargins(0, 0, 0, 2);
    auto* logarithmic = new QCheckBox(tr("Log scale"));
    connect(logarithmic, &QCheckBox::toggled, m_heatmap, &HeatmapView::setLogarithmic);
    connect(logarithmic, &QCheckBox::toggled, this, alsoLogarithmic);
    row->addWidget(logarithmic);
    const auto add = [&](const QString& text, const QString& name, const std::function<void()>& act) {
        auto* button = new QPushButton(text);
        button->setObjectName("small");
        button->setAccessibleName(name);
        button->setToolTip(name);
        button->setAutoDefault(false);
        connect(button, &QPushButton::clicked, this, act);
        connect(m_tabs, &QTabWidget::currentChanged, button, [button](int tab) { button->setEnabled(tab == 0); });
        row->addWidget(button);
    };
    add("+", tr("Zoom in (+, or the wheel)"), [this] { m_heatmap->zoom(0.5); });
    add("−", tr("Zoom out (−)"), [this] { m_heatmap->zoom(2); });
    add(tr("Fit"), tr("Show all of it (0)"), [this] { m_heatmap->showAll(); });
    m_tabs->setCornerWidget(tools);

    auto* page = new QWidget;
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins(6, 6, 6, 4);
    layout->addWidget(m_heatmap);
    return page;
}

void TensorInspector::setPicked(const Picked& picked)
{
    m_subjects = picked.subjects();
    m_roles->clear();
    for (const Subject& subject : m_subjects) {
        m_roles->addItem(subject.role);
    }
    m_roles->setVisible(m_subjects.size() > 1);
    m_body->setVisible(!m_subjects.empty());
    m_save->setEnabled(!m_subjects.empty() || m_saveJob.isRunning());
    if (m_subjects.empty()) {
        const NamedTensor* weight = picked.isKey() ? &picked.comparison->weight(picked.side, picked.row) : nullptr;
        m_title->setFullText(weight ? shown(weight->key) : QString());
        showMessage(m_message, weight ? tr("There are no values to show. %1").arg(sentence(weight->tensor->reason()))
                                      : tr("Select a key to see its values."));
    }
    prefer(m_preferredRole);
}

void TensorInspector::prefer(const QString& role)
{
    m_preferredRole = role;
    m_roles->setCurrentIndex(std::max(m_roles->findText(role), 0));
    showSubject();
}

void TensorInspector::showSubject()
{
    const Subject subject = m_subjects.empty() ? Subject() : m_subjects[m_roles->currentIndex()];
    if (subject.tensor) {
        m_title->setFullText(subject.key + "  ·  " + shown(typeText(*subject.tensor)));
    }
    if (const Tensor tensor = isVisible() ? subject.tensor : nullptr; tensor != m_shown) {
        m_shown = tensor;
        m_heatmap->setTensor(tensor, true);
        m_elements->setTensor(tensor);
        if (tensor) {
            const DType dtype = tensor->dtype();
            showMessage(m_message, isComplex(dtype) ? tr("The last dimension holds the real and the imaginary part.")
                                   : dtype == DType::F4x2 || dtype >= DType::Bits16 ? tr("These are its packed codes.")
                                                                                    : QString());
        }
    }
}

void TensorInspector::showEvent(QShowEvent* /*event*/)
{
    showSubject();
}

void TensorInspector::hideEvent(QHideEvent* /*event*/)
{
    showSubject();
}

void TensorInspector::save()
{
    const auto finish = [this](const QString& text) {
        m_saveJob.cancel();
        m_save->setText(tr("Save as .npy…"));
        showMessage(m_message, text);
    };
    if (m_saveJob.isRunning() || m_subjects.empty()) {
        finish(tr("Cancelled."));
        return;
    }
    const Subject subject = m_subjects[m_roles->currentIndex()];
    const QString name = QString(subject.key).replace(QRegularExpression(R"([^\w.-]|^\.)"), "_").right(200);
    QFileDialog dialog(this, tr("Save as .npy"), name + ".npy", tr("NumPy arrays (*.npy)"));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    if (dialog.exec() != QDialog::Accepted) {
        return;
    }
    const QString path = dialog.selectedFiles().value(0);
    m_saveJob.start(
        [tensor = subject.tensor, target = toPath(path), plan = m_document.inputPlan(),
         rules = toPath(m_document.rulesPath())](const Work& work) {
            saveNpy(tensor, target, inputsOf(plan, {.otherInputs = {rules}}), work);
            return npyTypeOf(tensor);
        },
        [finish, path](DType dtype) { finish(tr("✓ Wrote %1, as %2.").arg(path, shown(shortName(dtype)))); },
        [finish](const std::exception& error) { finish("⚠ " + failureText(error)); },
        [this](double share) { m_save->setText(tr("Cancel (%1%)").arg(static_cast<int>(share * 100))); });
}

} // namespace ckptscope::gui
