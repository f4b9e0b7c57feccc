#pragma once

#include "app/gui/common/value_job.h"
#include "core/tensor/recipe.h"

#include <QAbstractTableModel>

namespace ckptscope::gui {

/// A page of a two-dimensional slice of a tensor. Elements are read in the background, a tile at a time, when the view
/// first asks for them.
class ElementModel : public QAbstractTableModel {
    Q_OBJECT

public:
    /// Views keep memory for each row and column, and count them in ints.
    static constexpr int64_t pageSize = 10'000;

    struct Slice {
        /// Null for none.
        Tensor tensor{};
        /// Of the page's first element.
        Shape start{};
        /// -1 where the tensor has too few dimensions.
        int rowDim = -1;
        int columnDim = -1;

        bool operator==(const Slice&) const = default;
    };

    explicit ElementModel(QObject* parent);

    const Slice& slice() const { return m_slice; }
    void setSlice(Slice slice);

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    /// By the tile's row and column.
    using Place = std::pair<int, int>;
    using Tiles = std::map<Place, QStringList>;

    int lengthOf(int dim) const;
    void fetch();

    Slice m_slice;
    Tiles m_tiles;
    QString m_failure;
    mutable std::set<Place> m_wanted;
    mutable QTimer m_fetchTimer;
    LatestJob m_job;
};

} // namespace ckptscope::gui
