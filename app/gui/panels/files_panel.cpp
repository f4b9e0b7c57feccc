#include "app/gui/panels/files_panel.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "core/formats/metadata.h"
#include "core/text/wording.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QTreeWidget>

namespace ckptscope::gui {
namespace {

enum FilesColumn { FileColumn, SizeColumn, WeightsColumn };

void addFile(QTreeWidget* list, const FileSummary& file)
{
    auto* item = new QTreeWidgetItem(list, {shown(file.path),
                                            file.bytes ? shown(shortBytes(*file.bytes)) : FilesPanel::tr("⚠ absent"),
                                            QString::number(file.weights)});

    item->setForeground(SizeColumn, file.bytes ? theme().text : theme().bad);
    item->setToolTip(FileColumn, plainToolTip(item->text(FileColumn)));
    for (const int column : {SizeColumn, WeightsColumn}) {
        item->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    }
}

} // namespace

FilesPanel::FilesPanel(Document& document) : OnDemandPanel(document), m_list(new QTreeWidget)
{
    styleAsList(m_list, tr("Files"), {tr("File"), tr("Size"), tr("Weights in it")});
    m_list->setTextElideMode(Qt::ElideLeft);
    m_list->header()->setStretchLastSection(false);
    m_list->header()->setSectionResizeMode(FileColumn, QHeaderView::Stretch);
    for (const int column : {SizeColumn, WeightsColumn}) {
        m_list->headerItem()->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    }
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 4, 4, 4);
    layout->addWidget(m_list);
}

void FilesPanel::reload(const PerSide<CheckpointPtr>& sides, LatestJob& job)
{
    m_list->clear();
    job.start(
        [sides] {
            PerSide<std::vector<FileSummary>> files;
            for (const Side side : bothSides) {
                files[side] = sides[side] ? summariseFiles(*sides[side]) : std::vector<FileSummary>();
            }
            return files;
        },
        [this](const PerSide<std::vector<FileSummary>>& files) {
            for (const Side side : bothSides) {
                for (const FileSummary& file : files[side]) {
                    addFile(m_list, file);
                }
            }
        },
        [this](const std::exception& error) { m_list->addTopLevelItem(new QTreeWidgetItem({failureText(error)})); });
}

} // namespace ckptscope::gui
