#pragma once

#include "app/gui/common/value_job.h"
#include "app/gui/document/document.h"
#include "app/gui/document/picked.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QPushButton;
class QTabWidget;

namespace ckptscope::gui {

class ElementTable;
class ElidedLabel;
class HeatmapView;

/// All about the values of the selected key. It reads only while it is visible.
class TensorInspector : public QWidget {
    Q_OBJECT

public:
    explicit TensorInspector(const Document& document);

    void setPicked(const Picked& picked);
    /// Of the subjects, if there is one with this role.
    void prefer(const QString& role);

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    QWidget* createHeatmapPage(const std::function<void(bool)>& alsoLogarithmic);
    void showSubject();
    void save();

    const Document& m_document;
    std::vector<Subject> m_subjects;
    Tensor m_shown;
    QString m_preferredRole;
    ElidedLabel* m_title;
    QComboBox* m_roles;
    QPushButton* m_save;
    QLabel* m_message;
    QWidget* m_body;
    QTabWidget* m_tabs;
    HeatmapView* m_heatmap;
    ElementTable* m_elements;
    ValueJob m_saveJob;
};

} // namespace ckptscope::gui
