#include "app/gui/values/element_model.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "core/values/numbers.h"

namespace ckptscope::gui {
namespace {

constexpr int tileSize = 32;
constexpr size_t mostTiles = 100;

QStringList readTile(const ElementModel::Slice& slice, int tileRow, int tileColumn)
{
    Box box{slice.start, Shape(slice.start.size(), 1)};
    for (const auto& [dim, tile] : {std::pair(slice.rowDim, tileRow), std::pair(slice.columnDim, tileColumn)}) {
        if (dim >= 0) {
            box.start[dim] += int64_t{tile} * tileSize;
            box.size[dim] = std::min<int64_t>(tileSize, slice.tensor->shape()[dim] - box.start[dim]);
        }
    }
    Numbers numbers;
    numbers.read(*slice.tensor, box);
    const int64_t rows = slice.rowDim < 0 ? 1 : box.size[slice.rowDim];
    const int64_t columns = numbers.count() / rows;
    QStringList texts(qsizetype{tileSize} * tileSize);
    for (int64_t row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < columns; ++column) {
            const int64_t place = slice.rowDim < slice.columnDim ? row * columns + column : column * rows + row;
            texts[row * tileSize + column] = QString::fromStdString(numbers.textAt(place));
        }
    }
    return texts;
}

} // namespace

ElementModel::ElementModel(QObject* parent) : QAbstractTableModel(parent)
{
    m_fetchTimer.setSingleShot(true);
    connect(&m_fetchTimer, &QTimer::timeout, this, &ElementModel::fetch);
}

void ElementModel::setSlice(Slice slice)
{
    if (slice == m_slice) {
        return;
    }
    beginResetModel();
    m_slice = std::move(slice);
    m_job.cancel();
    m_tiles.clear();
    m_wanted.clear();
    m_failure.clear();
    endResetModel();
}

int ElementModel::lengthOf(int dim) const
{
    if (!m_slice.tensor || m_slice.tensor->count() == 0) {
        return 0;
    }
    return dim < 0 ? 1 : static_cast<int>(std::min(pageSize, m_slice.tensor->shape()[dim] - m_slice.start[dim]));
}

int ElementModel::rowCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : lengthOf(m_slice.rowDim);
}

int ElementModel::columnCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : lengthOf(m_slice.columnDim);
}

QVariant ElementModel::data(const QModelIndex& index, int role) const
{
    if (role == Qt::TextAlignmentRole && index.isValid()) {
        return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
    }
    if (!index.isValid() || (role != Qt::DisplayRole && role != Qt::ToolTipRole && role != Qt::ForegroundRole)) {
        return {};
    }
    const Place place(index.row() / tileSize, index.column() / tileSize);
    const auto tile = m_tiles.find(place);
    if (tile == m_tiles.end() && m_failure.isEmpty()) {
        m_wanted.insert(place);
        m_fetchTimer.start();
        return {};
    }
    const bool isRead = tile != m_tiles.end();
    const QString text =
        isRead ? tile->second[index.row() % tileSize * tileSize + index.column() % tileSize] : tr("unreadable");
    if (role == Qt::ForegroundRole) {
        return text.back().isDigit() ? theme().text : theme().bad;
    }
    return role == Qt::DisplayRole ? text : plainToolTip(isRead ? text : m_failure);
}

QVariant ElementModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    const int dim = orientation == Qt::Vertical ? m_slice.rowDim : m_slice.columnDim;
    if (role != Qt::DisplayRole) {
        return {};
    }
    return dim < 0 ? QString() : QString::number(m_slice.start[dim] + section);
}

void ElementModel::fetch()
{
    // What is still in view when the read ends will be asked for again.
    const std::set<Place> wanted = std::exchange(m_wanted, {});
    if (wanted.empty() || m_job.isRunning()) {
        return;
    }
    const auto redraw = [this] { emit dataChanged(index(0, 0), index(rowCount() - 1, columnCount() - 1)); };
    m_job.start(
        [slice = m_slice, wanted] {
            Tiles tiles;
            for (const Place& place : wanted) {
                tiles[place] = readTile(slice, place.first, place.second);
            }
            return tiles;
        },
        [this, redraw](const Tiles& tiles) {
            if (m_tiles.size() > mostTiles) {
                m_tiles.clear();
            }
            m_tiles.insert(tiles.begin(), tiles.end());
            redraw();
        },
        [this, redraw](const std::exception& error) {
            m_failure = failureText(error);
            redraw();
        });
}

} // namespace ckptscope::gui
