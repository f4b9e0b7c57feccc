#pragma once

#include "app/gui/common/value_job.h"
#include "app/gui/document/document.h"
#include "core/values/compare.h"

#include <QWidget>

class QLineEdit;
class QPushButton;
class QTableView;

namespace ckptscope::gui {

class BarPlot;
class ChangeModel;
class ElidedLabel;
class HeatmapView;

/// How the checkpoint's values, after the rules, differ from the model's: by tensor, by layer and by element.
class ValuesPanel : public QWidget {
    Q_OBJECT

public:
    explicit ValuesPanel(Document& document);

    void start();
    /// "140 identical, 8 different"; empty unless the comparison of the present plan is complete.
    const QString& verdict() const { return m_verdict; }
    /// Empty on the same terms.
    std::vector<TensorChange> changes() const;

signals:
    void rowChosen(Side side, int row);
    void differenceWanted();
    void verdictChanged();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* createControls();
    void reset();
    void stop(const QString& text);
    void finish();
    void showLine(int line);
    void showLayer(int layer);

    Document& m_document;
    ComparisonPtr m_comparison;
    /// Whether to start as soon as it is looked at.
    bool m_isDue = false;
    QString m_verdict;
    std::vector<LayerChange> m_layers;
    QPushButton* m_run;
    ElidedLabel* m_status;
    QLineEdit* m_absolute;
    QLineEdit* m_relative;
    ChangeModel* m_model;
    QTableView* m_table;
    BarPlot* m_plot;
    HeatmapView* m_heatmap;
    ValueJob m_job;
};

} // namespace ckptscope::gui
