#include "app/gui/panels/metadata_diff.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/widgets.h"
#include "app/gui/panels/metadata_text.h"
#include "core/formats/metadata.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QTreeWidget>

namespace ckptscope::gui {

MetadataDiff::MetadataDiff(Document& document)
    : OnDemandPanel(document), m_status(messageLabel("muted")), m_list(new QTreeWidget)
{
    styleAsList(m_list, tr("Differences in the metadata"), {tr("Name"), tr("Checkpoint"), tr("Model")});
    m_list->setTextElideMode(Qt::ElideMiddle);
    m_list->header()->setStretchLastSection(false);
    m_list->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(8, 8, 6, 4);
    layout->addWidget(m_status);
    layout->addWidget(m_list);
}

void MetadataDiff::reload(const PerSide<CheckpointPtr>& sides, LatestJob& job)
{
    m_list->clear();
    job.cancel();
    if (!sides.checkpoint || !sides.model) {
        return showMessage(m_status, tr("This needs a file on both sides."));
    }
    showMessage(m_status, tr("Reading…"));
    job.start([sides] { return differencesBetween(loadMetadata(*sides.checkpoint), loadMetadata(*sides.model)); },
              [this](const std::vector<MetadataDifference>& differences) {
                  constexpr size_t mostLines = 500;
                  const auto textOf = [](const std::optional<std::string>& value) {
                      return value ? shown(*value) : tr("(absent)");
                  };
                  for (const auto& [path, first, second] :
                       std::span(differences).first(std::min(differences.size(), mostLines))) {
                      auto* item = new QTreeWidgetItem(m_list, {shown(path), textOf(first), textOf(second)});
                      item->setFont(0, keyFont());
                      for (int column = 0; column < m_list->columnCount(); ++column) {
                          item->setToolTip(column, plainToolTip(item->text(column)));
                      }
                  }
                  showMessage(
                      m_status,
                      tr("%1%2. Tensors beside the weights are compared by shape and type.")
                          .arg(differences.empty() ? tr("No differences")
                                                   : shown(counted(std::ssize(differences), "difference")),
                               differences.size() > mostLines ? tr(", of which %1 are listed").arg(mostLines) : ""));
              },
              [this](const std::exception& error) { showMessage(m_status, failureText(error)); });
}

} // namespace ckptscope::gui
