#pragma once

#include "core/io/error.h"
#include "core/tensor/checkpoint.h"
#include "core/values/slabs.h"

/// Whether a checkpoint is whole and sane, from all its bytes.
namespace ckptscope {

struct HealthEntry {
    enum class Kind { File, Checksum, Unreadable, NonFinite, Masters, AllZero, NotSaved, Unverified, Warning };

    Kind kind = Kind::File;
    /// Otherwise it is a note.
    bool isProblem = true;
    std::string text{};
    /// Weights by their keys; other tensors by their paths from the top.
    std::vector<std::string> keys{};
    std::string file{};
};

/// As in JSON: "non_finite".
std::string_view idOf(HealthEntry::Kind kind);

struct Health {
    /// Problems first.
    std::vector<HealthEntry> entries;
    int64_t files = 0;
    int64_t checksums = 0;
    int64_t tensors = 0;
    int64_t masters = 0;

    int64_t problems() const;
    /// "Read 4 files, 30 checksums, 28 tensors and 12 master weights against their copies".
    std::string coverage() const;
};

/// Throws for a checkpoint without values.
Health checkHealth(const Checkpoint& checkpoint, const Work& work = {});

/// The result for a checkpoint that is too damaged to open. Unset if the error means something else.
std::optional<Health> healthOfFailure(const Error& error, const std::filesystem::path& path);

} // namespace ckptscope
