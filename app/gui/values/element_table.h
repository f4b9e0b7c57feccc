#pragma once

#include "core/tensor/recipe.h"

#include <QWidget>

class QBoxLayout;
class QComboBox;
class QDoubleSpinBox;
class QLabel;
class QTableView;

namespace ckptscope::gui {

class ElementModel;

/// A tensor's elements, with a choice of the two dimensions to show and of the index in every dimension.
class ElementTable : public QWidget {
    Q_OBJECT

public:
    ElementTable();

    /// It may be null.
    void setTensor(const Tensor& tensor);
    /// A place in the flattened tensor.
    void goTo(int64_t place);

private:
    void chooseDimension(QComboBox* chosen, QComboBox* other);
    void showSlice();
    void followCurrentCell();

    Tensor m_tensor;
    ElementModel* m_model;
    QTableView* m_table;
    QWidget* m_dimensions;
    QComboBox* m_rows;
    QComboBox* m_columns;
    QBoxLayout* m_indexLayout;
    /// Doubles, since a dimension may be too long for an int.
    std::vector<QDoubleSpinBox*> m_indices;
    QLabel* m_pageNote;
};

} // namespace ckptscope::gui
