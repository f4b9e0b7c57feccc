#pragma once

#include "app/gui/document/document.h"

#include <QFrame>

class QPushButton;
class QTreeWidget;
class QTreeWidgetItem;

namespace ckptscope::gui {

/// What is unresolved, by cause, each with its reason and its fix; and the notes on the comparison.
class FindingsPanel : public QFrame {
    Q_OBJECT

public:
    explicit FindingsPanel(Document& document);

signals:
    void rowChosen(Side side, int row);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void refresh();
    void addFinding(size_t index);
    void addDoubt(const Doubt& doubt, bool isDecided);
    void addStanding();
    void setButton(QTreeWidgetItem* item, QPushButton* button);
    void addRemark(const QString& text, const QColor& colour);
    void goTo(size_t finding);

    Document& m_document;
    AdvicePtr m_advice;
    QTreeWidget* m_list;
};

} // namespace ckptscope::gui
