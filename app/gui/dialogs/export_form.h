#pragma once

#include "core/export/options.h"
#include "core/remap/plan.h"

#include <QVariantMap>
#include <QWidget>

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLineEdit;

namespace ckptscope::gui {

/// The choices of an export.
class ExportForm : public QWidget {
    Q_OBJECT

public:
    explicit ExportForm(PlanPtr plan);

    /// Throws an Error if a field is malformed. Fills only from the model: see fillPath.
    ExportOptions options() const;
    /// Another checkpoint to fill from, which the caller opens off the GUI thread.
    std::optional<std::filesystem::path> fillPath() const;
    /// Where and how to write, but not leave to replace or omit anything.
    QVariantMap choices() const;
    void restore(const QVariantMap& choices);
    /// Offers to replace the output only when there is one.
    void setOutputExists(bool exists);
    /// Once an export has stopped on master weights that disagree with their copies.
    void offerToTrustMasters();

signals:
    void changed();

private:
    QString checkpointPath() const;
    void addOutputRows();
    void addUnresolvedRows();
    OutputFormat format() const;
    void followFormat();
    void followName();
    void showRelevantRows();

    PlanPtr m_plan;
    QFormLayout* m_form;
    QLineEdit* m_output;
    QComboBox* m_format;
    QComboBox* m_dtype;
    QLineEdit* m_shardSize;
    QCheckBox* m_round;
    QComboBox* m_wrap;
    QCheckBox* m_replace;
    QCheckBox* m_strict;
    QCheckBox* m_trustMasters;
    QCheckBox* m_fillFromModel = nullptr;
    QLineEdit* m_fillFile = nullptr;
    QCheckBox* m_allowPartial = nullptr;
};

} // namespace ckptscope::gui
