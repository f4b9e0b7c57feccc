#pragma once

#include "app/gui/compare/compare_view.h"

#include <QActionGroup>
#include <QSplitter>

class QDialog;
class QMenu;

namespace ckptscope::gui {

class DamageCheck;
class DetailsPanel;
class FilesPanel;
class InspectionPane;
class MetadataPanel;
class RulesPanel;
class TensorInspector;
class TodoPanel;
class ValuesPanel;

/// The keys with their drawer, and beside them the panels of the present mode.
class Workspace : public QSplitter {
    Q_OBJECT

public:
    Workspace(Document& document, QMenu* copyMenu);

    CompareView* compareView() const { return m_compare; }
    RulesPanel* rulesPanel() const { return m_rules; }
    TodoPanel* todoPanel() const { return m_todo; }
    ValuesPanel* valuesPanel() const { return m_values; }
    Mode mode() const { return m_mode; }
    /// In the order of the modes.
    QList<QAction*> modeActions() const { return m_modes->actions(); }
    /// One for each panel, which shows it and gives it the focus.
    QList<QAction*> createPanelActions();

    /// Shows a panel, in whichever mode has it.
    void reveal(QWidget* panel);
    void compareValues();
    void checkHealth();
    void saveLayout();
    void resetLayout();

private:
    void createModes();
    void createPages();
    void connectPanels();
    void setMode(Mode mode);
    void followSides();
    void showPicked(const Picked& picked, bool mayDrag);
    void inspect(const QString& role);

    Document& m_document;
    CompareView* m_compare;
    DetailsPanel* m_details;
    DamageCheck* m_damage;
    TodoPanel* m_todo;
    RulesPanel* m_rules;
    ValuesPanel* m_values;
    InspectionPane* m_pane;
    MetadataPanel* m_metadata;
    FilesPanel* m_files;
    /// The keys above their drawer.
    QSplitter* m_centre;
    /// A page for each mode.
    QStackedWidget* m_pages;
    QActionGroup* m_modes;

    Mode m_mode = Mode::Map;
    /// The mode that suited the open sides when they last changed.
    Mode m_suitedMode = Mode::Map;
    /// How each mode shares the width; empty where the user has not chosen.
    std::map<Mode, QByteArray> m_widths;
    Picked m_picked;
    /// The row whose drawer the user has closed.
    std::pair<Side, int> m_dismissed{Side::Model, KeyTree::none};
    QDialog* m_inspectorWindow = nullptr;
    TensorInspector* m_inspector = nullptr;
};

} // namespace ckptscope::gui
