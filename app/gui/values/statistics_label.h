#pragma once

#include <QWidget>

class QLabel;

namespace ckptscope::gui {

class Surveyor;

/// A survey's numbers in words, or how far it is, or why it failed.
class StatisticsLabel : public QWidget {
    Q_OBJECT

public:
    /// If `isTall`, each number has a line of its own. Otherwise there are only the mean and the deviation.
    StatisticsLabel(const Surveyor* surveyor, bool isTall);

private:
    void refresh();

    const Surveyor* m_surveyor;
    bool m_isTall;
    QLabel* m_numbers;
    QLabel* m_verdict;
};

} // namespace ckptscope::gui
