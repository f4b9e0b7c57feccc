#pragma once

#include <QFrame>

class QLabel;

namespace ckptscope::gui {

/// Floats over the trees and says what a drop would do.
class PreviewCard : public QFrame {
    Q_OBJECT

public:
    explicit PreviewCard(QWidget* parent);

    void setText(const QString& title, const QString& detail, bool isHarmful);
    QString text() const;
    /// Below and to the right of a point of the parent, as far as there is room.
    void showNear(QPoint point);

private:
    QLabel* m_title;
    QLabel* m_detail;
};

} // namespace ckptscope::gui
