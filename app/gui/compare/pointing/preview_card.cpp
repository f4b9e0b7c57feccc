#include "app/gui/compare/pointing/preview_card.h"

#include "app/gui/common/widgets.h"

#include <QBoxLayout>

namespace ckptscope::gui {

PreviewCard::PreviewCard(QWidget* parent) : QFrame(parent), m_title(plainLabel({}, "title")), m_detail(plainLabel())
{
    setObjectName("preview");
    setAttribute(Qt::WA_TransparentForMouseEvents);
    setStyleSheet("QFrame { background: #23282e; color: white; border-radius: 6px; }"
                  "#preview { border: 1px solid #7d8894; }");
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(12, 7, 12, 7);
    layout->setSpacing(2);
    layout->addWidget(m_title);
    layout->addWidget(m_detail);
    hide();
}

void PreviewCard::setText(const QString& title, const QString& detail, bool isHarmful)
{
    m_title->setText(title);
    m_detail->setText(isHarmful ? "⚠ " + detail : detail);
    m_detail->setStyleSheet(isHarmful ? "color: #ffb86b" : "color: #cdd4dc");
    adjustSize();
}

QString PreviewCard::text() const
{
    return m_title->text() + "\n" + m_detail->text();
}

void PreviewCard::showNear(QPoint point)
{
    constexpr int distance = 18;
    const bool fitsBelow = point.y() + distance + height() <= parentWidget()->height();
    move(std::max(std::min(point.x() + distance, parentWidget()->width() - width()), 0),
         fitsBelow ? point.y() + distance : point.y() - distance - height());
    show();
    raise();
}

} // namespace ckptscope::gui
