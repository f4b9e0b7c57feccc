#include "app/gui/values/element_table.h"

#include "app/gui/common/theme.h"
#include "app/gui/common/widgets.h"
#include "app/gui/values/element_model.h"
#include "core/values/numbers.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QComboBox>
#include <QDoubleSpinBox>
#include <QHeaderView>
#include <QTableView>

namespace ckptscope::gui {

ElementTable::ElementTable()
    : m_model(new ElementModel(this)),
      m_table(new QTableView),
      m_dimensions(new QWidget),
      m_rows(new QComboBox),
      m_columns(new QComboBox),
      m_indexLayout(new QHBoxLayout),
      m_pageNote(messageLabel("muted"))
{
    m_table->setModel(m_model);
    styleAsList(m_table, tr("Elements"));
    m_table->setSelectionBehavior(QAbstractItemView::SelectItems);
    m_table->setHorizontalScrollBarPolicy(Qt::ScrollBarAsNeeded);
    m_table->setFont(keyFont());
    m_table->setTextElideMode(Qt::ElideMiddle);
    m_table->verticalHeader()->show();
    m_table->horizontalHeader()->setDefaultAlignment(Qt::AlignRight);
    m_table
        ->addAction(tr("Copy the Element"), QKeySequence::Copy, this,
                    [this] { QApplication::clipboard()->setText(m_table->currentIndex().data().toString()); })
        ->setShortcutContext(Qt::WidgetShortcut);

    auto* dimensions = new QHBoxLayout(m_dimensions);
    dimensions->setContentsMargins(0, 0, 0, 0);
    for (const auto& [box, name] : {std::pair(m_rows, tr("Rows")), std::pair(m_columns, tr("Columns"))}) {
        box->setAccessibleName(name);
        box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
        box->setToolTip(name);
        dimensions->addWidget(box);
    }
    m_indexLayout->addWidget(plainLabel(tr("Index"), "muted"));
    m_indexLayout->addStretch();
    m_indexLayout->addWidget(m_dimensions);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 6, 6, 4);
    layout->addLayout(m_indexLayout);
    layout->addWidget(m_table, 1);
    layout->addWidget(m_pageNote);

    connect(m_rows, &QComboBox::activated, this, [this] { chooseDimension(m_rows, m_columns); });
    connect(m_columns, &QComboBox::activated, this, [this] { chooseDimension(m_columns, m_rows); });
    connect(m_table->selectionModel(), &QItemSelectionModel::currentChanged, this, &ElementTable::followCurrentCell);
}

void ElementTable::setTensor(const Tensor& tensor)
{
    const Tensor previous = std::exchange(m_tensor, tensor ? asReal(tensor) : nullptr);
    const Shape shape = tensor ? m_tensor->shape() : Shape();
    // As wide as the longest text of the type, so that no exponent is cut off.
    const int letters = !tensor || sizeOf(m_tensor->dtype()) == 8 ? 24 : isFloat(m_tensor->dtype()) ? 15 : 11;
    m_table->horizontalHeader()->setDefaultSectionSize(
        QFontMetrics(keyFont()).horizontalAdvance(QString(letters, '0')) + 12);
    // The same place in the next layer, or on the other side, is usually what the user is after.
    if (!previous || previous->shape() != shape) {
        qDeleteAll(std::exchange(m_indices, {}));
        m_rows->clear();
        m_columns->clear();
        for (int dim = 0; dim < std::ssize(shape); ++dim) {
            for (QComboBox* box : {m_rows, m_columns}) {
                box->addItem((box == m_rows ? tr("↓ dim %1") : tr("→ dim %1")).arg(dim));
            }
            QDoubleSpinBox* index = m_indices.emplace_back(new QDoubleSpinBox);
            index->setAccessibleName(tr("Index in dimension %1").arg(dim));
            index->setDecimals(0);
            index->setMaximum(static_cast<double>(std::max<int64_t>(shape[dim] - 1, 0)));
            index->setMinimumWidth(1);
            m_indexLayout->insertWidget(dim + 1, index);
            setTabOrder(dim == 0 ? static_cast<QWidget*>(m_table) : m_indices[dim - 1], index);
            connect(index, &QDoubleSpinBox::valueChanged, this, &ElementTable::showSlice);
        }
        m_rows->setCurrentIndex(shape.size() == 1 ? 0 : static_cast<int>(shape.size()) - 2);
        m_columns->setCurrentIndex(shape.size() < 2 ? -1 : static_cast<int>(shape.size()) - 1);
        m_dimensions->setVisible(shape.size() > 2);
    }
    showSlice();
}

void ElementTable::goTo(int64_t place)
{
    const Shape index = indexAt(m_tensor->shape(), place);
    for (size_t dim = 0; dim < index.size(); ++dim) {
        m_indices[dim]->setValue(static_cast<double>(index[dim]));
    }
    m_table->setFocus();
}

void ElementTable::chooseDimension(QComboBox* chosen, QComboBox* other)
{
    if (chosen->currentIndex() == other->currentIndex()) {
        other->setCurrentIndex(chosen == m_rows ? m_model->slice().rowDim : m_model->slice().columnDim);
    }
    showSlice();
}

void ElementTable::showSlice()
{
    ElementModel::Slice slice{m_tensor, {}, m_rows->currentIndex(), m_columns->currentIndex()};
    std::ranges::transform(m_indices, std::back_inserter(slice.start),
                           [](const QDoubleSpinBox* index) { return static_cast<int64_t>(index->value()); });
    bool isPaged = false;
    const auto startPage = [&](int dim) {
        const int64_t offset = dim < 0 ? 0 : slice.start[dim] % ElementModel::pageSize;
        if (dim >= 0) {
            slice.start[dim] -= offset;
            isPaged = isPaged || m_tensor->shape()[dim] > ElementModel::pageSize;
        }
        return static_cast<int>(offset);
    };
    const int row = startPage(slice.rowDim);
    const int column = startPage(slice.columnDim);
    m_model->setSlice(slice);
    m_table->setCurrentIndex(m_model->index(row, column));
    showMessage(m_pageNote,
                isPaged ? tr("%1 at a time. Enter an index to go further.").arg(ElementModel::pageSize) : "");
}

void ElementTable::followCurrentCell()
{
    const QModelIndex cell = m_table->currentIndex();
    const ElementModel::Slice& slice = m_model->slice();
    for (const auto& [dim, offset] : {std::pair(slice.rowDim, cell.row()), std::pair(slice.columnDim, cell.column())}) {
        if (cell.isValid() && dim >= 0) {
            const QSignalBlocker blocker(m_indices[dim]);
            m_indices[dim]->setValue(static_cast<double>(slice.start[dim] + offset));
        }
    }
}

} // namespace ckptscope::gui
