#include "app/gui/compare/filter_bar.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"

#include <QAction>
#include <QBoxLayout>
#include <QLineEdit>
#include <QPainter>
#include <QPainterPath>
#include <QPushButton>
#include <QToolButton>

namespace ckptscope::gui {

class CoverageBar : public QWidget {
public:
    CoverageBar() { setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Preferred); }

    QSize sizeHint() const override { return {fontMetrics().horizontalAdvance(caption(0.9999)) + 4, 0}; }
    QSize minimumSizeHint() const override { return {fontMetrics().horizontalAdvance(tr("99.99% load")), 0}; }

    void setPlan(const Plan& plan)
    {
        m_parameters = plan.countsParameters ? plan.parameters : plan.keys;
        if (!plan.countsParameters) {
            m_parameters[Status::Unexpected] = 0;
        }
        setAccessibleName(shown(loadedText(plan)).replace('\'', "’"));
        setToolTip(accessibleName());
        m_share = plan.loadedShare();
        update();
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        painter.setRenderHint(QPainter::Antialiasing);
        const bool fits = fontMetrics().horizontalAdvance(accessibleName()) <= width();
        painter.drawText(rect(), Qt::AlignTop, fits ? accessibleName() : tr("%1 load").arg(shown(shareText(m_share))));
        const QRectF bar(0, height() - 8, width(), 7);
        QPainterPath outline;
        outline.addRoundedRect(bar, 3.5, 3.5);
        painter.setClipPath(outline);
        double left = 0;
        for (const Status status : allStatuses) {
            const double length = bar.width() * static_cast<double>(m_parameters[status]) /
                                  static_cast<double>(std::max<int64_t>(m_parameters.total(), 1));
            const bool loadsNothing = status == Status::Missing || status == Status::Excluded;
            painter.fillRect(QRectF(left, bar.top(), length, bar.height()),
                             theme().tint(theme().colourOf(status), loadsNothing ? 0.35 : 1));
            left += length;
        }
    }

private:
    static QString caption(double share)
    {
        return FilterBar::tr("%1 of the model’s parameters load").arg(shown(shareText(share)));
    }

    Tally m_parameters;
    double m_share = 0;
};

FilterBar::FilterBar() : m_search(new QLineEdit), m_coverage(new CoverageBar)
{
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    for (const Status status : allStatuses) {
        auto* chip = m_chips[status] = new QPushButton;
        chip->setObjectName(shown(namesOf(status).id));
        chip->setCheckable(true);
        chip->setToolTip(tr("Show only the keys that are %1").arg(shown(namesOf(status).label)));
        connect(chip, &QPushButton::clicked, this, &FilterBar::filterChanged);
        layout->addWidget(chip);
    }
    m_search->setPlaceholderText(tr("Filter keys"));
    m_search->setAccessibleName(tr("Filter keys"));
    m_search->setClearButtonEnabled(true);
    m_search->setMinimumWidth(104);
    QAction* escape = m_search->addAction(QString(), QKeySequence::Cancel, m_search, &QLineEdit::clear);
    escape->setShortcutContext(Qt::WidgetShortcut);
    connect(m_search, &QLineEdit::textChanged, this, &FilterBar::filterChanged);
    layout->addWidget(m_search);
    layout->addSpacing(6);
    layout->addWidget(m_coverage);
}

void FilterBar::setComparison(const Comparison& comparison, bool isPreview)
{
    for (const auto& [status, chip] : m_chips) {
        const int64_t count = comparison.plan ? comparison.plan->keys[status] : 0;
        const bool isRare = status != Status::Matched && status != Status::Missing && status != Status::Unexpected;
        const bool applies = comparison.hasBothSides() ? count > 0 || !isRare : count > 0 && status != Status::Matched;
        const int64_t unverified = comparison.plan && status == Status::Matched ? comparison.plan->unverified : 0;
        chip->setText(statusCount(status, count) + (unverified > 0 ? tr(", %1 unverified").arg(unverified) : ""));
        if (!isPreview) {
            chip->setVisible(applies);
            chip->setChecked(applies && chip->isChecked());
        }
    }
    for (QWidget* button : m_steps) {
        button->setVisible(comparison.hasBothSides());
    }
    m_coverage->setVisible(comparison.hasBothSides());
    if (comparison.hasBothSides()) {
        m_coverage->setPlan(*comparison.plan);
    }
}

KeyFilter FilterBar::filter() const
{
    KeyFilter filter{.text = m_search->text().trimmed().toStdString()};
    for (const auto& [status, chip] : m_chips) {
        if (chip->isChecked()) {
            filter.statuses.add(status);
        }
    }
    return filter;
}

void FilterBar::clear()
{
    for (const auto& [status, chip] : m_chips) {
        chip->setChecked(false);
    }
    m_search->clear();
    emit filterChanged();
}

void FilterBar::addStepButtons(QAction* previous, QAction* next)
{
    for (QAction* action : {previous, next}) {
        QToolButton* button = buttonFor(action);
        const QString name = action->text().remove('&');
        action->setIconText(action == next ? "↓" : "↑");
        action->setToolTip(name + " (" + action->shortcut().toString(QKeySequence::NativeText) + ")");
        button->setAccessibleName(name);
        button->setStyleSheet("QToolButton { padding: 3px 2px; }");
        static_cast<QBoxLayout*>(layout())->insertWidget(layout()->indexOf(m_search), button);
        m_steps << button;
    }
}

void FilterBar::focusSearch()
{
    m_search->setFocus();
    m_search->selectAll();
}

} // namespace ckptscope::gui
