#include "app/gui/common/widgets.h"

#include "app/gui/common/text.h"

#include <QBoxLayout>
#include <QDir>
#include <QHeaderView>
#include <QLineEdit>
#include <QPainter>
#include <QStyle>
#include <QStyleOptionButton>
#include <QStylePainter>
#include <QTableView>
#include <QToolButton>
#include <QTreeWidget>

namespace ckptscope::gui {

QLabel* plainLabel(const QString& text, const char* tone)
{
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setProperty("tone", tone);
    label->setText(text);
    return label;
}

QLabel* messageLabel(const char* tone)
{
    QLabel* label = plainLabel({}, tone);
    label->setWordWrap(true);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    label->setMinimumWidth(1); // or one long path would set the window's width
    label->hide();
    return label;
}

void showMessage(QLabel* label, const QString& text)
{
    label->setText(text);
    label->setVisible(!text.isEmpty());
}

QLabel* wrappedLabel(const QString& text, const char* tone)
{
    QLabel* label = plainLabel(breakable(text), tone);
    label->setWordWrap(true);
    label->setMinimumWidth(1);
    return label;
}

void setTone(QWidget* widget, const char* tone)
{
    if (widget->property("tone").toString() != tone) {
        widget->setProperty("tone", tone);
        widget->style()->polish(widget);
        widget->update();
    }
}

void setDropping(QWidget* widget, bool isDropping)
{
    widget->setProperty("dropping", isDropping);
    widget->style()->polish(widget);
    widget->update();
}

QPushButton* browseButton(QLineEdit* field, const std::function<QString()>& browse)
{
    auto* button = new QPushButton(QObject::tr("Browse…"));
    button->setAutoDefault(false);
    QObject::connect(button, &QPushButton::clicked, field, [field, browse] {
        if (const QString path = browse(); !path.isEmpty()) {
            field->setText(path);
            field->setModified(true);
        }
    });
    return button;
}

QLayout* withBrowse(QLineEdit* field, const std::function<QString()>& browse)
{
    auto* row = new QHBoxLayout;
    row->addWidget(field, 1);
    row->addWidget(browseButton(field, browse));
    return row;
}

std::filesystem::path typedPath(const QLineEdit* field)
{
    return toPath(expandedPath(field->text().trimmed()));
}

QToolButton* menuButton(QMenu* menu, const QString& accessibleName)
{
    auto* button = new QToolButton;
    button->setPopupMode(QToolButton::InstantPopup);
    button->setMenu(menu);
    button->setAccessibleName(accessibleName);
    return button;
}

QToolButton* buttonFor(QAction* action)
{
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    button->setToolButtonStyle(Qt::ToolButtonTextOnly);
    return button;
}

QWidget* segmentedButtons(const QList<QAction*>& actions)
{
    auto* widget = new QWidget;
    auto* row = new QHBoxLayout(widget);
    row->setContentsMargins(0, 0, 0, 0);
    row->setSpacing(2);
    for (QAction* action : actions) {
        row->addWidget(buttonFor(action));
    }
    return widget;
}

void styleAsList(QTreeWidget* list, const QString& accessibleName, const QStringList& columns)
{
    list->setObjectName("list");
    list->setAccessibleName(accessibleName);
    list->setHeaderLabels(columns);
    list->setRootIsDecorated(false);
    list->setUniformRowHeights(true);
    list->setAllColumnsShowFocus(true);
    list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
}

void styleAsList(QTableView* list, const QString& accessibleName)
{
    list->setObjectName("list");
    list->setAccessibleName(accessibleName);
    list->setShowGrid(false);
    list->setWordWrap(false);
    list->setTabKeyNavigation(false);
    list->setSelectionBehavior(QAbstractItemView::SelectRows);
    list->setSelectionMode(QAbstractItemView::SingleSelection);
    list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    list->horizontalHeader()->setHighlightSections(false);
    list->horizontalHeader()->setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
    list->verticalHeader()->hide();
    list->verticalHeader()->setDefaultSectionSize(list->fontMetrics().height() + 6);
}

ElidedLabel::ElidedLabel(const char* tone, Qt::TextElideMode mode) : m_mode(mode)
{
    setTextFormat(Qt::PlainText);
    setProperty("tone", tone);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
}

void ElidedLabel::setFullText(const QString& text)
{
    setText(text);
    setToolTip(plainToolTip(text));
}

QSize ElidedLabel::minimumSizeHint() const
{
    return {0, fontMetrics().height()};
}

void ElidedLabel::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.drawText(rect(), static_cast<int>(alignment()), fontMetrics().elidedText(text(), m_mode, width()));
}

void ElidedButton::paintEvent(QPaintEvent* /*event*/)
{
    QStyleOptionButton option;
    initStyleOption(&option);
    if (const int lacking = sizeHint().width() - width(); lacking > 0) {
        const int room = fontMetrics().size(Qt::TextShowMnemonic, text()).width() - lacking;
        option.text = fontMetrics().elidedText(text(), Qt::ElideRight, room, Qt::TextShowMnemonic);
    }
    QStylePainter(this).drawControl(QStyle::CE_PushButton, option);
}

} // namespace ckptscope::gui
