#pragma once

#include "core/remap/pointing/placing.h"

#include <QFrame>

#include <map>

class QCheckBox;
class QPushButton;

namespace ckptscope::gui {

class ElidedLabel;

/// The line below the keys: what is marked, or the rule just made and the ways to adjust it. It hides while it has
/// nothing to say.
class MappingBar : public QFrame {
    Q_OBJECT

public:
    MappingBar();

    void showHint(const QString& text);
    void showMarked(const QString& text, bool canConfirm, const QString& verb);
    void showApplied(const std::vector<PlacedProposal>& proposals, const PlacedProposal& chosen);

signals:
    void confirmed();
    void cancelled();
    void adjusted(Reach reach, bool copy, bool replace);

private:
    void showOnly(const QString& text, const QList<QWidget*>& controls);

    ElidedLabel* m_text;
    std::map<Reach, QPushButton*> m_reaches;
    QCheckBox* m_copy;
    QCheckBox* m_replace;
    QPushButton* m_confirm;
    QPushButton* m_cancel;
    Reach m_reach = Reach::General;
};

} // namespace ckptscope::gui
