#pragma once

#include "core/formats/runs/recognition.h"
#include "core/io/error.h"
#include "core/tensor/checkpoint.h"

/// From whatever the user pointed at, a run, a step or one rank's file, to the checkpoint to read.
namespace ckptscope {

struct Format;

struct FoundCheckpoint {
    Location location{};
    /// Null where the location is a file.
    const Format* folderFormat = nullptr;
    StepSelection steps{};
};

/// A folder that holds several runs, none of which is the obvious one.
class SeveralRuns : public Error {
public:
    SeveralRuns(const std::string& folder, std::vector<std::string> runs);

    /// Paths that can be opened.
    const std::vector<std::string>& runs() const { return m_runs; }

private:
    std::vector<std::string> m_runs;
};

/// The newest step is often an unfinished save, so an error about it names the others.
Error offeringOtherSteps(const Error& error, const StepSelection& steps);

FoundCheckpoint findCheckpoint(const Location& location, const std::optional<std::string>& step);

} // namespace ckptscope
