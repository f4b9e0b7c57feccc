#pragma once

#include "app/gui/document/document.h"
#include "app/gui/document/picked.h"

#include <QWidget>

class QDialog;
class QMenu;
class QSplitter;
class QTabWidget;

namespace ckptscope::gui {

class CompareView;
class DetailsPanel;
class HealthPanel;
class RulesPanel;
class SuggestionsPanel;
class TensorInspector;
class ValuesPanel;

/// The panels around the two trees, how they follow the selection, and how they were last arranged.
class Workspace : public QWidget {
    Q_OBJECT

public:
    /// The last of the `buttons` is the primary one.
    Workspace(Document& document, const PerSide<QMenu*>& openMenus, QMenu* copyMenu, const QList<QAction*>& buttons);

    CompareView* compareView() const { return m_compare; }
    RulesPanel* rulesPanel() const { return m_rules; }
    SuggestionsPanel* suggestionsPanel() const { return m_suggestions; }
    ValuesPanel* valuesPanel() const { return m_values; }
    /// One for each tab, which shows it and gives it the focus.
    QList<QAction*> createTabActions();

    void compareValues();
    void checkHealth();
    void saveLayout() const;
    void resetLayout();

private:
    QTabWidget* createTabs();
    QLayout* createButtons(const QList<QAction*>& actions);
    QSplitter* addSplitter(Qt::Orientation orientation, QWidget* first, QWidget* second, int secondPercent);
    void followSides();
    void showPicked(const Picked& picked);
    void inspect(const QString& role);

    Document& m_document;
    CompareView* m_compare;
    RulesPanel* m_rules;
    SuggestionsPanel* m_suggestions;
    DetailsPanel* m_details;
    ValuesPanel* m_values;
    HealthPanel* m_health;
    QTabWidget* m_tabs;
    /// Each with the share of its second part at first.
    std::vector<std::pair<QSplitter*, int>> m_splitters;
    /// How the trees and the tabs shared the height, while one side is inspected.
    QByteArray m_rowsOfTwoSides;
    int m_defaultTab = 0;
    Picked m_picked;
    QDialog* m_inspectorWindow = nullptr;
    TensorInspector* m_inspector = nullptr;
};

} // namespace ckptscope::gui
