#include "app/gui/dialogs/learn_dialog.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/dialogs/open_dialog.h"
#include "core/learn/lesson_text.h"

#include <QCheckBox>
#include <QDialogButtonBox>
#include <QFileInfo>
#include <QFormLayout>
#include <QHeaderView>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QTreeWidget>

namespace ckptscope::gui {

LearnDialog::LearnDialog(Document& document, QWidget* parent)
    : QDialog(parent),
      m_document(document),
      m_from(new QLineEdit),
      m_to(new QLineEdit),
      m_thorough(new QCheckBox(tr("Check the rules on &all values, and not on samples"))),
      m_form(createForm()),
      m_outcome(messageLabel("")),
      m_keys(new QTreeWidget),
      m_progress(new QProgressBar)
{
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(tr("Learn from an Example"));
    resize(860, 520);
    QLabel* explanation = messageLabel("muted");
    showMessage(explanation,
                tr("Choose the same weights in both layouts, such as a base model that is published in both. "
                   "The rules that turn one into the other then convert your own checkpoint too."));
    m_outcome->setAccessibleName(tr("What was learnt"));
    styleAsList(m_keys, tr("Keys of the example"), {tr("Values"), tr("Keys"), tr("Detail")});
    m_keys->header()->setSectionResizeMode(QHeaderView::ResizeToContents);

    auto* buttons = new QDialogButtonBox;
    m_go = buttons->addButton(QString(), QDialogButtonBox::AcceptRole);
    m_go->setProperty("primary", true);
    buttons->addButton(tr("Cancel"), QDialogButtonBox::RejectRole)->setAutoDefault(false);
    auto* layout = new QVBoxLayout(this);
    for (QWidget* widget :
         std::initializer_list<QWidget*>{explanation, m_form, m_outcome, m_keys, m_progress, buttons}) {
        layout->addWidget(widget, widget == m_keys ? 1 : 0);
    }
    connect(buttons, &QDialogButtonBox::accepted, this, [this] {
        if (!m_lesson) {
            return learn();
        }
        m_document.adopt(*m_lesson);
        accept();
    });
    connect(buttons, &QDialogButtonBox::rejected, this, &LearnDialog::reject);
    const auto forget = [this] { present(nullptr); };
    connect(m_from, &QLineEdit::textChanged, this, forget);
    connect(m_to, &QLineEdit::textChanged, this, forget);
    connect(m_thorough, &QCheckBox::toggled, this, forget);
    forget();
}

QWidget* LearnDialog::createForm()
{
    auto* widget = new QWidget;
    auto* form = new QFormLayout(widget);
    form->setContentsMargins(0, 0, 0, 0);
    for (const Side side : bothSides) {
        QLineEdit* edit = side == Side::Checkpoint ? m_from : m_to;
        edit->setAccessibleName(side == Side::Checkpoint ? tr("In the checkpoint’s layout")
                                                         : tr("In the model’s layout"));
        edit->setPlaceholderText(tr("a file or a folder"));
        form->addRow(edit->accessibleName(), withBrowse(edit, [this, edit] {
                         return askForFileOrFolder(this, edit->accessibleName(), QFileInfo(edit->text()).path());
                     }));
    }
    if (const Opened& model = m_document.opened(Side::Model); model.stamp && model.checkpoint->hasValues()) {
        m_to->setText(fromPath(model.checkpoint->path()));
    }
    form->addRow(QString(), m_thorough);
    return widget;
}

void LearnDialog::learn()
{
    present(nullptr);
    m_progress->setValue(0);
    m_job.start(
        [from = typedPath(m_from), to = typedPath(m_to), thorough = m_thorough->isChecked()](const Work& work) {
            return std::make_shared<const Lesson>(
                learnRules(makePlan(openCheckpoint(from), openCheckpoint(to), {}), {thorough, work}));
        },
        [this](const std::shared_ptr<const Lesson>& lesson) { present(lesson); },
        [this](const std::exception& error) {
            setTone(m_outcome, "bad");
            showMessage(m_outcome, failureText(error));
            refresh();
        },
        [this](double share) { m_progress->setValue(qRound(100 * share)); });
    refresh();
}

void LearnDialog::present(std::shared_ptr<const Lesson> lesson)
{
    showMessage(m_outcome, lesson ? shown(outcomeOf(*lesson)) : QString());
    setTone(m_outcome, !lesson || !lesson->isRelated ? "bad" : lesson->explainsAll() ? "good" : "warning");
    m_lesson = lesson && lesson->isRelated ? std::move(lesson) : nullptr;
    m_keys->clear();
    const auto add = [this](const QString& label, const std::string& keys, const QString& detail) {
        (new QTreeWidgetItem(m_keys, {label, shown(keys), detail}))->setFont(1, keyFont());
    };
    if (m_lesson) {
        for (const CheckedKeys& line : checkedKeysOf(*m_lesson)) {
            add(shown(labelOf(line.support)), line.keys, shown(line.detail));
        }
        for (const std::string& keys : unusedKeysOf(*m_lesson)) {
            add(tr("unused"), keys, tr("no rule takes this key of the first file"));
        }
    }
    refresh();
}

void LearnDialog::refresh()
{
    m_form->setEnabled(!m_job.isRunning());
    m_progress->setVisible(m_job.isRunning());
    m_keys->setHeaderHidden(!m_lesson);
    m_go->setText(!m_lesson                    ? tr("&Learn")
                  : m_document.rules().empty() ? tr("&Use These Rules")
                                               : tr("&Use These Rules Instead"));
    m_go->setEnabled(!m_job.isRunning() && !m_from->text().isEmpty() && !m_to->text().isEmpty());
    if (m_lesson) {
        m_go->setFocus();
    }
}

void LearnDialog::reject()
{
    if (!m_job.isRunning()) {
        return QDialog::reject();
    }
    m_job.cancel();
    refresh();
}

} // namespace ckptscope::gui
