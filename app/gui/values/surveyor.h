#pragma once

#include "app/gui/common/value_job.h"
#include "core/values/survey.h"

namespace ckptscope::gui {

/// Reads one tensor in the background, and says when it knows more. Another tensor cancels the last.
class Surveyor : public QObject {
    Q_OBJECT

public:
    explicit Surveyor(QObject* parent) : QObject(parent) {}

    /// The tensor may be null.
    void start(const Tensor& tensor, SurveyOptions options = {});

    /// So far.
    const Survey& survey() const { return m_survey; }
    const QString& failure() const { return m_failure; }
    bool isRunning() const { return m_job.isRunning(); }

signals:
    void changed();

private:
    Survey m_survey;
    QString m_failure;
    ValueJob m_job;
};

} // namespace ckptscope::gui
