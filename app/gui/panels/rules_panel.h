#pragma once

#include "app/gui/document/document.h"

#include <QFrame>

class QLabel;
class QMenu;
class QTreeWidget;

namespace ckptscope::gui {

/// The rules in order, with how many keys each acts on.
class RulesPanel : public QFrame {
    Q_OBJECT

public:
    RulesPanel(Document& document, QMenu* copyMenu);

    void focusList();

    /// For the menu bar.
    QList<QAction*> ruleActions() const { return {m_add, m_edit, m_up, m_down, m_remove}; }

protected:
    void showEvent(QShowEvent* event) override;

private:
    void createActions();
    void refresh();
    void enableActions();
    int current() const;

    /// Past the last rule, it adds one.
    void edit(int index);
    void move(int from, int to);

    void setRuleEnabled(int index, bool enabled);

    Document& m_document;
    /// To tell which rule is new.
    Rules m_listed;
    bool m_awaitsPlan = false;
    QTreeWidget* m_list;
    QLabel* m_emptyHint;
    QAction* m_add = nullptr;
    QAction* m_edit = nullptr;
    QAction* m_up = nullptr;
    QAction* m_down = nullptr;
    QAction* m_remove = nullptr;
};

} // namespace ckptscope::gui
