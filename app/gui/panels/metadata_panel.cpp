#include "app/gui/panels/metadata_panel.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/panels/metadata_text.h"
#include "core/formats/metadata.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QLineEdit>
#include <QTreeWidget>

namespace ckptscope::gui {
namespace {

enum MetadataColumn { EntryColumn, ValueColumn };
constexpr int mostMatches = 1000;

} // namespace

MetadataPanel::MetadataPanel(Document& document)
    : OnDemandPanel(document), m_search(new QLineEdit), m_tree(new QTreeWidget)
{
    m_search->setPlaceholderText(tr("Search names and values"));
    m_search->setAccessibleName(tr("Search the metadata"));
    m_search->setClearButtonEnabled(true);
    styleAsList(m_tree, tr("Metadata"), {tr("Name"), tr("Value")});
    m_tree->setRootIsDecorated(true);
    m_tree->header()->hide();
    m_tree->header()->setSectionResizeMode(QHeaderView::Stretch);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 6, 6, 4);
    layout->addWidget(m_search);
    layout->addWidget(m_tree);

    connect(m_search, &QLineEdit::textChanged, this, &MetadataPanel::rebuild);
    connect(m_tree, &QTreeWidget::itemExpanded, this, &MetadataPanel::populate);
}

void MetadataPanel::reload(const PerSide<CheckpointPtr>& sides, LatestJob& job)
{
    m_metadata.reset();
    rebuild();
    job.start(
        [sides] {
            auto metadata = std::make_shared<PerSide<Node>>();
            for (const Side side : bothSides) {
                (*metadata)[side] = sides[side] ? loadMetadata(*sides[side]) : Node();
            }
            return metadata;
        },
        [this](const std::shared_ptr<const PerSide<Node>>& metadata) {
            m_metadata = metadata;
            rebuild();
        },
        [this](const std::exception& error) { m_tree->topLevelItem(0)->setText(EntryColumn, failureText(error)); });
}

void MetadataPanel::rebuild()
{
    m_unpopulated.clear();
    m_tree->clear();
    const QString text = m_search->text().trimmed();
    for (const Side side : bothSides) {
        const Node* top = m_metadata ? &(*m_metadata)[side] : nullptr;
        if (top && text.isEmpty() && !top->children.empty()) {
            m_unpopulated[m_tree->invisibleRootItem()] = top;
            populate(m_tree->invisibleRootItem());
        } else if (top) {
            addMatches(*top, "", text);
        }
    }
    if (m_tree->topLevelItemCount() == 0) {
        const QString why = !m_metadata      ? tr("Reading…")
                            : text.isEmpty() ? tr("There is nothing beside the weights.")
                                             : tr("Nothing matches.");
        m_tree->addTopLevelItem(new QTreeWidgetItem({why}));
    }
}

QTreeWidgetItem* MetadataPanel::addItem(QTreeWidgetItem* parent, const Node& node, const QString& name)
{
    auto* item = new QTreeWidgetItem(parent, {name, shown(metadataText(node))});
    item->setFont(EntryColumn, keyFont());
    item->setForeground(ValueColumn, node.children.empty() ? theme().text : theme().muted);
    for (const int column : {EntryColumn, ValueColumn}) {
        item->setToolTip(column, plainToolTip(item->text(column)));
    }
    if (!node.children.empty()) {
        item->setChildIndicatorPolicy(QTreeWidgetItem::ShowIndicator);
        m_unpopulated[item] = &node;
    }
    return item;
}

void MetadataPanel::populate(QTreeWidgetItem* item)
{
    if (const Node* node = m_unpopulated.take(item)) {
        for (const Node& child : node->children) {
            addItem(item, child, shown(child.name));
        }
    }
}

void MetadataPanel::addMatches(const Node& node, const std::string& path, const QString& text)
{
    for (const Node& child : node.children) {
        const std::string childPath = joinPath(path, child.name);
        const auto mentions = [&text](const std::string& where) {
            return QString::fromStdString(where).contains(text, Qt::CaseInsensitive);
        };
        if (m_tree->topLevelItemCount() >= mostMatches) {
            return;
        }
        if (mentions(childPath) || mentions(child.text)) {
            addItem(m_tree->invisibleRootItem(), child, shown(childPath));
        } else {
            addMatches(child, childPath, text);
        }
    }
}

} // namespace ckptscope::gui
