#pragma once

#include "core/translate/host_export.h"

#include <QVariantMap>
#include <QWidget>

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLineEdit;
class QPushButton;

namespace ckptscope::gui {

class ExportSite;

/// The choices of an export.
class ExportForm : public QWidget {
    Q_OBJECT

public:
    explicit ExportForm(PlanPtr plan);

    /// Throws an Error if a field is malformed. Fills only from the model: see fillPath.
    ExportOptions options() const;
    /// Another checkpoint to fill from, which the caller opens off the GUI thread.
    std::optional<std::filesystem::path> fillPath() const;
    /// Less its command. Unset unless the export is to run on the checkpoint's host.
    std::optional<HostExport> hostRequest() const;
    /// Whether looking at its choices takes a request to a server.
    bool namesRemotePlace() const;
    /// Where and how to write, but not leave to replace or omit anything.
    QVariantMap choices() const;
    void restore(const QVariantMap& choices);
    /// Offers to replace the output only when there is one.
    void setOutputExists(bool exists);
    /// Where there is an unfinished export to go on from, or where a new one may well be cut off.
    void offerToResume(bool isOffered);
    /// Once an export has stopped on master weights that disagree with their copies.
    void offerToTrustMasters();

signals:
    void changed();

private:
    QString checkpointPath() const;
    std::filesystem::path outputPath() const;
    void suggestOutput();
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
    QCheckBox* m_resume;
    QCheckBox* m_strict;
    QCheckBox* m_trustMasters;
    ExportSite* m_site = nullptr;
    QPushButton* m_browse = nullptr;
    QCheckBox* m_fillFromModel = nullptr;
    QLineEdit* m_fillFile = nullptr;
    QCheckBox* m_allowPartial = nullptr;
};

} // namespace ckptscope::gui
