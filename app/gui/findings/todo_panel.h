#pragma once

#include "app/gui/document/document.h"
#include "app/gui/findings/tasks.h"

#include <QWidget>

class QBoxLayout;
class QScrollArea;

namespace ckptscope::gui {

/// What stands between the user and an export that can be trusted, each with its fix. Notes and decisions are folded
/// away below.
class TodoPanel : public QWidget {
    Q_OBJECT

public:
    TodoPanel(Document& document, QWidget* footer);

    QAction* applyAllAction() const { return m_applyAll; }
    void focusFirstTask();

signals:
    void rowChosen(Side side, int row);
    void countChanged(int64_t tasks);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    enum class Group { More, Decided, Notes };

    void refresh();
    void addCards(QBoxLayout& layout, std::span<const Task> tasks);
    void addGroup(QBoxLayout& layout, Group group, const QString& text, std::span<const Task> tasks);
    QString hint() const;
    /// The rules with every certain fix, if there are any and they are of the present rules.
    std::optional<Rules> allCertain() const;

    Document& m_document;
    AdvicePtr m_advice;
    QAction* m_applyAll;
    QWidget* m_applyAllButton;
    QScrollArea* m_scroll;
    std::set<Group> m_openGroups;
};

} // namespace ckptscope::gui
