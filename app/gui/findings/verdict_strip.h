#pragma once

#include "app/gui/document/document.h"

#include <QFrame>

class QLabel;

namespace ckptscope::gui {

class ElidedLabel;

/// The verdict that an export obeys, and the three levels of evidence behind it.
class VerdictStrip : public QFrame {
    Q_OBJECT

public:
    /// The actions are ways to more evidence.
    VerdictStrip(const Document& document, const QList<QAction*>& actions);

signals:
    void clicked();

protected:
    void mousePressEvent(QMouseEvent* event) override;

private:
    void refresh();

    const Document& m_document;
    QLabel* m_headline;
    QWidget* m_evidence;
    std::array<QLabel*, 3> m_levels{};
    ElidedLabel* m_preview;
};

} // namespace ckptscope::gui
