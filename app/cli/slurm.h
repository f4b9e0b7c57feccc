#pragma once

#include "app/cli/commands.h"
#include "core/export/export.h"

namespace ckptscope::cli {

class ProgressLine;

/// An export as a job array that writes the parts, and a final job that checks and publishes them.
class SlurmExport {
public:
    SlurmExport(const ExportArguments& arguments, const Plan& plan, const ExportJob& job);

    /// A shell script that does what `submit` does.
    std::string script() const;
    void submit(const std::stop_token& stop);
    /// Returns the warnings of the final job. Throws an Error unless it has published the output.
    std::vector<std::string> follow(ProgressLine& progress, const std::stop_token& stop) const;

    const std::string& arrayId() const { return m_arrayId; }
    const std::string& finalId() const { return m_finalId; }

private:
    std::string commandFor(const std::string& partWord) const;
    std::string jobScript(const std::string& partWord) const;
    std::vector<std::string> sbatchWith(const std::string& option) const;
    std::string submitJob(const std::string& option, const std::string& partWord);
    std::string arrayOption() const;
    std::string taskWord() const;
    std::vector<std::string> onOurCluster(std::vector<std::string> command) const;
    std::string awaitFinalJob(ProgressLine& progress) const;

    const ExportArguments& m_arguments;
    const Plan& m_plan;
    const ExportJob& m_job;
    std::string m_arrayId;
    std::string m_finalId;
    /// Empty unless the options named another one.
    std::string m_cluster;
};

/// What `--part` asks for: "prepare", "I/N" or "publish".
ExportResult runPart(const ExportJob& job, const std::string& part, const std::stop_token& stop);

} // namespace ckptscope::cli
