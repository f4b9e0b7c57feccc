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
    Logo() { setFixedSize(56, 56); }

protected:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        QSvgRenderer(QString(":/icons/ckptscope.svg")).render(&painter);
    }
};

QPushButton* pushButtonFor(QAction* action, const QString& text)
{
    auto* button = new QPushButton(text);
    button->setAutoDefault(true);
    QObject::connect(button, &QPushButton::clicked, action, &QAction::trigger);
    return button;
}

QWidget* targetFor(QAction* open, const QString& text)
{
    QPushButton* button = pushButtonFor(open, text);
    button->setObjectName("target");
    button->setFixedSize(button->fontMetrics().height() * 27, button->fontMetrics().height() * 9);
    return button;
}

} // namespace

StartPage::StartPage(const Actions& actions, const RecentWork& recent)
    : m_recent(recent),
      m_targets{targetFor(actions.open.checkpoint,
                          tr("Open a checkpoint…\n\nor drop the file or folder that has the weights")),
                targetFor(actions.open.model, tr("Open a model…\n\nor drop any checkpoint or spec of the model"))},
      m_layout(new QVBoxLayout(this))
{
    QLabel* title = plainLabel("ckptscope", "title");
    title->setStyleSheet("font-size: 22pt");
    const auto addRow = [this](const QList<QWidget*>& widgets) {
        auto* row = new QHBoxLayout;
        row->setSpacing(12);
        row->addStretch();
        std::ranges::for_each(widgets, [row](QWidget* widget) { row->addWidget(widget); });
        row->addStretch();
        m_layout->addLayout(row);
    };
    m_layout->setSpacing(12);
    m_layout->addStretch(2);
    addRow({new Logo, title});
    addRow({plainLabel(tr("See what will not load into your model, fix it by pointing, and export."))});
    m_layout->addSpacing(6);
    addRow({m_targets.checkpoint, plainLabel("→", "muted"), m_targets.model});
    addRow({pushButtonFor(actions.openFrom, tr("Open from ssh, S3 or the Hub…")),
            pushButtonFor(actions.pasteError, tr("Paste an error…")),
            pushButtonFor(actions.describeFromPython, tr("Build the model in Python…")),
            pushButtonFor(actions.openExample, tr("Try the example"))});
    addRow({plainLabel(tr("Nothing in a checkpoint is ever run or changed."), "muted")});
    m_layout->addStretch(3);
}

void StartPage::showEvent(QShowEvent* /*event*/)
{
    constexpr qsizetype mostRecent = 6;
    QList<RecentWork::Entry> files;
    for (const QString& path : recentFiles().mid(0, mostRecent)) {
        files << RecentWork::Entry{path, QDir::cleanPath(path).section('/', -2), path};
    }
    if (m_lists) {
        m_lists->hide();
        m_lists->deleteLater();
    }
    m_lists = new QWidget;
    auto* row = new QHBoxLayout(m_lists);
    row->setSpacing(40);
    addRecent(*row, tr("Recent work"), m_recent.entries(mostRecent));
    addRecent(*row, tr("Recent files"), files);
    m_layout->insertWidget(m_layout->count() - 1, m_lists, 0, Qt::AlignHCenter);
}

void StartPage::addRecent(QBoxLayout& row, const QString& title, const QList<RecentWork::Entry>& entries)
{
    if (entries.isEmpty()) {
        return;
    }
    auto* column = new QVBoxLayout;
    column->setSpacing(0);
    QLabel* heading = plainLabel(title, "title");
    heading->setIndent(9);
    column->addWidget(heading);
    for (const auto& [file, text, detail] : entries) {
        auto* button = new QPushButton(plainMenuText(text));
        button->setObjectName("recent");
        button->setToolTip(plainToolTip(detail));
        button->setAutoDefault(true);
        connect(button, &QPushButton::clicked, this, [this, path = file] { emit recentChosen(path); });
        column->addWidget(button, 0, Qt::AlignLeft);
    }
    column->addStretch();
    row.addLayout(column);
}

} // namespace ckptscope::gui
