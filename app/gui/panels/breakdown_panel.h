#pragma once

#include "app/gui/document/picked.h"

#include <QWidget>

class QLabel;
class QPushButton;
class QTreeWidget;

namespace ckptscope::gui {

class ElidedLabel;

/// The parameters and bytes of a scope, by the scopes in it and by type.
class BreakdownPanel : public QWidget {
    Q_OBJECT

public:
    BreakdownPanel();

    /// Of the whole side if no row is picked.
    void showScope(const Picked& picked);

signals:
    void rowChosen(Side side, int row);

private:
    ElidedLabel* m_title;
    QPushButton* m_all;
    QLabel* m_total;
    QTreeWidget* m_scopes;
    QTreeWidget* m_types;
    Side m_side = Side::Checkpoint;
};

} // namespace ckptscope::gui
