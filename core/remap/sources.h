#pragma once

#include "core/formats/open.h"
#include "core/remap/rule.h"

#include <filesystem>

/// Building one model from several checkpoints.
namespace ckptscope {

/// A source's keys come into play under this mark and its name: "@decoder.layers.0.weight".
constexpr char sourceMark = '@';

/// Brings in another checkpoint. Where two feed one key, the later wins.
struct SourceRule {
    std::string name{};
    /// If empty, it is the checkpoint's own file, from another root.
    std::filesystem::path path{};
    std::optional<std::string> root{};
    std::optional<std::string> step{};
    bool noMasters = false;

    struct Reading;
    /// Copies of a rule share what was read.
    std::shared_ptr<Reading> reading{};

    std::string scope() const { return sourceMark + name; }
    void setPath(std::filesystem::path file);
    /// Reads it, unless that has been done. Throws an Error if it cannot be opened.
    CheckpointPtr openFile() const;
    CheckpointPtr open(const Checkpoint& main) const
    {
        return path.empty() ? main.withRoot(root.value_or("")) : openFile();
    }
};

/// Null unless it is a source rule that is switched on.
const SourceRule* sourceRuleOf(const Rule& rule);
/// Named after its file, step or root, and unlike any source among `rules`.
Rule sourceRule(const std::filesystem::path& path, const OpenOptions& options, const Rules& rules);

/// The checkpoint with the sources of these rules added, unless it has them already. One that cannot be opened is
/// reported by its rule's outcome.
CheckpointPtr withSources(const CheckpointPtr& checkpoint, const Rules& rules);

/// Where a rule belongs that must see a key, or a pattern for one, under its saved name.
struct FirstPlace {
    size_t position = 0;
    /// For Rule::source.
    std::string source{};
};
FirstPlace firstPlaceFor(const Rules& rules, std::string_view savedKey);

/// ESPnet's FILE:SRC:DST:EXCLUDES, as rules that follow `rules`. It opens the file.
Rules parseInitParam(const std::string& text, const Rules& rules);

} // namespace ckptscope
