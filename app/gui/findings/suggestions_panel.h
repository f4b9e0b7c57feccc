#pragma once

#include "app/gui/document/document.h"

#include <QFrame>

class QScrollArea;

namespace ckptscope::gui {

/// A card for each fix that is certain, or that needs the user's decision.
class SuggestionsPanel : public QFrame {
    Q_OBJECT

public:
    explicit SuggestionsPanel(Document& document);

    QAction* applyAllAction() const { return m_applyAll; }

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void refresh();
    QWidget* createCard(size_t finding);
    /// The rules with every certain fix, if there are any and they are of the present rules.
    std::optional<Rules> allCertain() const;

    Document& m_document;
    AdvicePtr m_advice;
    QAction* m_applyAll;
    QWidget* m_applyAllButton;
    QScrollArea* m_scroll;
};

} // namespace ckptscope::gui
