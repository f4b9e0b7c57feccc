#pragma once

#include "app/gui/document/comparison.h"

#include <QFrame>

class QTreeWidget;

namespace ckptscope::gui {

/// Every key that does not simply match, with repeated layers folded.
class DifferencesPanel : public QFrame {
    Q_OBJECT

public:
    DifferencesPanel();

    void setComparison(ComparisonPtr comparison);

signals:
    void rowChosen(Side side, int row);

private:
    void addLine(const QStringList& cells, const QColor& colour, int group = -1);

    ComparisonPtr m_comparison;
    QTreeWidget* m_list;
};

} // namespace ckptscope::gui
