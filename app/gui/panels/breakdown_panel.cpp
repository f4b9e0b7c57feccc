#include "app/gui/panels/breakdown_panel.h"

#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QPainter>
#include <QPushButton>
#include <QStyledItemDelegate>
#include <QTreeWidget>

#include <unordered_set>

namespace ckptscope::gui {
namespace {

enum BreakdownColumn { NameColumn, TensorsColumn, ParametersColumn, BytesColumn, ShareColumn };

struct Size {
    int64_t tensors = 0;
    int64_t parameters = 0;
    int64_t bytes = 0;
    int row = KeyTree::none;

    void add(const Recipe& tensor)
    {
        ++tensors;
        parameters += tensor.count();
        bytes += tensor.byteSize();
    }
};

class ShareDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override
    {
        QStyledItemDelegate::paint(painter, option, index);
        QRectF bar = option.rect.adjusted(10, 7, -option.fontMetrics.horizontalAdvance("00.00%") - 8, -7);
        bar.setWidth(std::max(bar.width() * index.data(Qt::UserRole).toDouble(), 1.0));
        painter->fillRect(bar, theme().tint(theme().accent, 0.7));
    }
};

QTreeWidget* sizeList(const QString& accessibleName, const QString& firstColumn)
{
    auto* list = new QTreeWidget;
    styleAsList(list, accessibleName,
                {firstColumn, BreakdownPanel::tr("Tensors"), BreakdownPanel::tr("Params"), BreakdownPanel::tr("Bytes"),
                 BreakdownPanel::tr("Share of bytes")});
    list->setItemDelegateForColumn(ShareColumn, new ShareDelegate(list));
    list->header()->setStretchLastSection(false);
    list->header()->setSectionResizeMode(NameColumn, QHeaderView::Stretch);
    for (const int column : {TensorsColumn, ParametersColumn, BytesColumn, ShareColumn}) {
        list->headerItem()->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
        list->setColumnWidth(column,
                             list->fontMetrics().horizontalAdvance("000.0 MB ") * (column == ShareColumn ? 2 : 1) + 4);
    }
    return list;
}

void fill(QTreeWidget& list, const std::map<std::string, Size>& sizes, const Size& total)
{
    constexpr size_t mostLines = 300;
    std::vector<std::pair<std::string, Size>> lines(sizes.begin(), sizes.end());
    std::ranges::sort(lines, [](const auto& first, const auto& second) {
        return first.second.bytes != second.second.bytes ? first.second.bytes > second.second.bytes
                                                         : naturalLess(first.first, second.first);
    });
    list.clear();
    for (const auto& [name, size] : std::span(lines).first(std::min(lines.size(), mostLines))) {
        const double share = static_cast<double>(size.bytes) / static_cast<double>(std::max<int64_t>(total.bytes, 1));
        auto* item =
            new QTreeWidgetItem(&list, {shown(name), QString::number(size.tensors), shown(shortCount(size.parameters)),
                                        shown(shortBytes(size.bytes)), shown(shareText(share))});
        item->setFont(NameColumn, keyFont());
        item->setToolTip(NameColumn, plainToolTip(shown(name)));
        item->setData(NameColumn, Qt::UserRole, size.row);
        item->setData(ShareColumn, Qt::UserRole, share);
        for (const int column : {TensorsColumn, ParametersColumn, BytesColumn, ShareColumn}) {
            item->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
        }
    }
    if (lines.size() > mostLines) {
        auto* rest = new QTreeWidgetItem(&list, {BreakdownPanel::tr("and %1 more").arg(lines.size() - mostLines)});
        rest->setData(NameColumn, Qt::UserRole, KeyTree::none);
    }
}

/// The scopes to break down: those picked, or the layers in them, or what lies below a lone wrapper.
std::vector<int> scopesToSplit(const KeyTree& tree, std::vector<int> scopes)
{
    const auto isPassage = [&tree](int scope) {
        const std::vector<int>& children = tree[scope].children;
        return !children.empty() && std::ranges::all_of(children, [&](int child) {
            return !tree[child].isKey() && (children.size() == 1 || parseNatural(tree[child].label));
        });
    };
    while (std::ranges::all_of(scopes, isPassage)) {
        std::vector<int> deeper;
        for (const int scope : scopes) {
            std::ranges::copy(tree[scope].children, std::back_inserter(deeper));
        }
        scopes = std::move(deeper);
    }
    return scopes;
}

} // namespace

BreakdownPanel::BreakdownPanel()
    : m_title(new ElidedLabel("title", Qt::ElideMiddle)),
      m_all(new QPushButton(tr("All weights"))),
      m_total(messageLabel("muted")),
      m_scopes(sizeList(tr("Size by scope"), tr("Scope"))),
      m_types(sizeList(tr("Size by type"), tr("Type")))
{
    m_total->setAccessibleName(tr("Total size"));
    m_all->setObjectName("small");
    connect(m_all, &QPushButton::clicked, this, [this] { emit rowChosen(m_side, KeyTree::top); });
    auto* top = new QHBoxLayout;
    top->addWidget(m_title, 1);
    top->addWidget(m_all);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 8, 6, 6);
    layout->addLayout(top);
    layout->addWidget(m_total);
    layout->addWidget(m_scopes, 5);
    layout->addWidget(m_types, 2);
    connect(m_scopes, &QTreeWidget::itemActivated, this, [this](const QTreeWidgetItem* item) {
        if (const int row = item->data(NameColumn, Qt::UserRole).toInt(); row != KeyTree::none) {
            emit rowChosen(m_side, row);
        }
    });
}

void BreakdownPanel::showScope(const Picked& picked)
{
    m_side = picked.side;
    m_all->setVisible(picked.row != KeyTree::none);
    const Opened& opened = picked.comparison->sides[picked.side];
    const KeyTree& tree = *opened.tree;
    Size total;
    std::map<std::string, Size> byScope;
    std::map<DType, Size> byType;
    std::unordered_set<const Recipe*> seen;
    int64_t tied = 0;
    for (const int scope :
         scopesToSplit(tree, picked.row == KeyTree::none ? std::vector{KeyTree::top} : picked.alike)) {
        for (const int child : tree[scope].children) {
            Size& size = byScope.try_emplace(tree[child].label, Size{.row = child}).first->second;
            for (const size_t weight : tree.weightsUnder(child)) {
                const Recipe& tensor = *opened.checkpoint->weights()[weight].tensor;
                if (!seen.insert(&tensor).second) {
                    ++tied;
                    continue;
                }
                for (Size* each : {&total, &size, &byType[tensor.dtype()]}) {
                    each->add(tensor);
                }
            }
        }
    }
    std::map<std::string, Size> byTypeName;
    for (const auto& [dtype, size] : byType) {
        byTypeName[shortName(dtype)] = size;
    }
    m_title->setFullText(picked.row == KeyTree::none ? tr("All weights") : shown(picked.foldedName));
    showMessage(m_total, shown(counted(total.tensors, "tensor") + " · " + shortCount(total.parameters) +
                               " parameters · " + shortBytes(total.bytes)) +
                             (tied > 0 ? tr(" · %1 counted once").arg(shown(counted(tied, "tied key"))) : ""));
    fill(*m_scopes, byScope, total);
    fill(*m_types, byTypeName, total);
}

} // namespace ckptscope::gui
