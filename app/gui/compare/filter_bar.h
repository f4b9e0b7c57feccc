#pragma once

#include "app/gui/document/key_filter.h"

#include <QWidget>

#include <map>

class QLineEdit;
class QPushButton;

namespace ckptscope::gui {

class CoverageBar;

/// A count and a filter for each status, the search field, and the share of the model that loads.
class FilterBar : public QWidget {
    Q_OBJECT

public:
    FilterBar();

    /// A preview changes the counts, and leaves which filters there are.
    void setComparison(const Comparison& comparison, bool isPreview);
    KeyFilter filter() const;
    void clear();
    void focusSearch();
    /// Small buttons, which are shown while there are two sides.
    void addStepButtons(QAction* previous, QAction* next);

signals:
    void filterChanged();

private:
    std::map<Status, QPushButton*> m_chips;
    QLineEdit* m_search;
    CoverageBar* m_coverage;
    QList<QWidget*> m_steps;
};

} // namespace ckptscope::gui
