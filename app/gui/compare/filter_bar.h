#pragma once

#include "app/gui/document/key_filter.h"

#include <QWidget>

class QLineEdit;
class QPushButton;

namespace ckptscope::gui {

/// A count and a filter for each status and mark that some key has, and the search field.
class FilterBar : public QWidget {
    Q_OBJECT

public:
    FilterBar();

    void setCounts(const Comparison& comparison, const Marks& marks);
    /// Without marks.
    KeyFilter filter() const;
    void clear();
    void focusSearch();
    /// Small buttons, which are shown with the counts.
    void addStepButtons(QAction* previous, QAction* next);
    void addToEnd(QWidget* widget);
    /// The counts are about both sides, and so not for one that is inspected alone.
    void setShowsCounts(bool isOn);

signals:
    void filterChanged();

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    /// Leaves only the signs and the numbers where the words do not fit.
    void fitChips();
    QPushButton* addChip(const QString& name, const QString& adjective);

    QWidget* m_counts;
    std::map<Status, QPushButton*> m_statuses;
    std::map<Mark, QPushButton*> m_marks;
    QLineEdit* m_search;
};

} // namespace ckptscope::gui
