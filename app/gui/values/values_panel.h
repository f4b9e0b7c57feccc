#pragma once

#include "app/gui/common/value_job.h"
#include "app/gui/document/document.h"
#include "core/values/compare.h"

#include <QWidget>

class QLabel;
class QLineEdit;
class QPushButton;
class QTableView;

namespace ckptscope::gui {

class BarPlot;
class ChangeModel;

class HeatmapView;

/// How the checkpoint's values, after the rules, differ from the model's: by tensor, by layer and by element.
class ValuesPanel : public QWidget {
    Q_OBJECT

public:
    explicit ValuesPanel(Document& document);

    void start();
    /// Null unless the comparison of the present plan is complete.
    const std::shared_ptr<const std::vector<TensorChange>>& changes() const { return m_changes; }

signals:
    void rowChosen(Side side, int row);
    void differenceWanted();
    void changesChanged();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* createControls();
    void reset();
    void stop(const QString& text);
    void finish();
    void reportDamage();
    void showLine(int line);
    void showLayer(int layer);

    Document& m_document;
    ComparisonPtr m_comparison;
    /// Whether to start, if there is little to read, as soon as it is looked at.
    bool m_isDue = false;
    std::shared_ptr<const std::vector<TensorChange>> m_changes;
    std::vector<LayerChange> m_layers;
    QPushButton* m_run;
    QLabel* m_status;
    QLineEdit* m_absolute;
    QLineEdit* m_relative;
    ChangeModel* m_model;
    QTableView* m_table;
    BarPlot* m_plot;
    HeatmapView* m_heatmap;
    ValueJob m_job;
};

} // namespace ckptscope::gui
