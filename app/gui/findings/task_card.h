#pragma once

#include "app/gui/document/document.h"
#include "app/gui/findings/tasks.h"

#include <QFrame>

namespace ckptscope::gui {

/// A task, with a button for each way to settle it.
class TaskCard : public QFrame {
    Q_OBJECT

public:
    /// The task points into the advice.
    TaskCard(Document& document, const AdvicePtr& advice, const Task& task);

signals:
    /// To see its keys.
    void chosen();

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
};

} // namespace ckptscope::gui
