#include "app/gui/panels/start_page.h"

#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/session/settings.h"

#include <QAction>
#include <QBoxLayout>
#include <QPainter>
#include <QPushButton>
#include <QSvgRenderer>

namespace ckptscope::gui {
namespace {

class Logo : public QWidget {
public:
    Logo() { setFixedSize(72, 72); }

protected:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        QSvgRenderer(QString(":/icons/ckptscope.svg")).render(&painter);
    }
};

} // namespace

StartPage::StartPage(QAction* open, QAction* openExample)
{
    QLabel* title = plainLabel("ckptscope", "title");
    title->setStyleSheet("font-size: 24pt");

    auto* buttons = new QHBoxLayout;
    buttons->addStretch();
    for (const auto& [text, action] :
         {std::pair(tr("Open a checkpoint…"), open), std::pair(tr("Try the example"), openExample)}) {
        auto* button = new QPushButton(text);
        button->setProperty("primary", action == open);
        button->setAutoDefault(true);
        button->setStyleSheet("padding: 9px 18px");
        connect(button, &QPushButton::clicked, action, &QAction::trigger);
        buttons->addWidget(button);
    }
    buttons->addStretch();

    auto* layout = new QVBoxLayout(this);
    layout->setSpacing(12);
    layout->addStretch(2);
    layout->addWidget(new Logo, 0, Qt::AlignHCenter);
    layout->addWidget(title, 0, Qt::AlignHCenter);
    layout->addWidget(plainLabel(tr("See what will not load into your model, fix it by pointing, and export.")), 0,
                      Qt::AlignHCenter);
    layout->addSpacing(12);
    layout->addLayout(buttons);
    layout->addSpacing(12);
    layout->addWidget(
        plainLabel(tr("Or drop a file or folder here. Nothing in a checkpoint is ever run or changed."), "muted"), 0,
        Qt::AlignHCenter);
    layout->addSpacing(12);
    constexpr qsizetype mostRecent = 6;
    auto* recent = new QVBoxLayout;
    recent->setSpacing(0);
    for (const QString& path : recentFiles().mid(0, mostRecent)) {
        if (recent->count() == 0) {
            recent->addWidget(plainLabel(tr("Recent"), "title"), 0, Qt::AlignHCenter);
        }
        auto* button = new QPushButton(plainMenuText(path));
        button->setObjectName("recent");
        button->setAutoDefault(true);
        connect(button, &QPushButton::clicked, this, [this, path] { emit recentChosen(path); });
        recent->addWidget(button, 0, Qt::AlignHCenter);
    }
    layout->addLayout(recent);
    layout->addStretch(3);
}

} // namespace ckptscope::gui
