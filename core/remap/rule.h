#pragma once

#include "core/formats/peft/peft.h"
#include "core/io/lazy.h"
#include "core/io/overloaded.h"
#include "core/remap/pattern/pattern.h"
#include "core/tensor/operation.h"

#include <any>
#include <variant>
#include <vector>

namespace ckptscope {

/// Renames checkpoint keys.
struct MapRule {
    std::string from{};
    std::string to{};
    Syntax syntax = Syntax::Segments;
    /// Leaves the source in place too.
    bool copy = false;
    /// Displaces what is already at the new key, instead of conflicting with it.
    bool replace = false;
    /// For a copy: takes the checkpoint's keys as saved, whatever earlier rules did to them.
    bool original = false;

    bool operator==(const MapRule&) const = default;
};

/// Excludes checkpoint keys.
struct DropRule {
    std::string keys{};
    Syntax syntax = Syntax::Segments;

    bool operator==(const DropRule&) const = default;
};

/// Excludes model keys: the model keeps its own values.
struct KeepRule {
    std::string keys{};
    Syntax syntax = Syntax::Segments;

    bool operator==(const KeepRule&) const = default;
};

/// FunASR's list of plain-text prefix pairs.
struct ScopeMapRule {
    struct Pair {
        std::string source;
        std::string target;

        bool operator==(const Pair&) const = default;
    };
    std::vector<Pair> pairs{};

    bool operator==(const ScopeMapRule&) const = default;
};

/// Cuts each tensor into parts.
struct SplitRule {
    std::string from{};
    /// A name for each part. An unstack may have one name instead, with an index that `from` does not capture.
    std::vector<std::string> to{};
    Syntax syntax = Syntax::Segments;
    /// Takes single indices, and drops the dimension.
    bool unstack = false;
    int64_t dim = 0;
    /// If empty, the model's sizes, or else equal ones.
    Shape sizes{};
    /// The dimension is this many stretches, and each holds a share of every part.
    int64_t groups = 1;
    /// In place of equal sizes.
    Shape ratios{};
    /// In place of `groups`: each group holds this many rows of the smallest part.
    std::optional<int64_t> headSize{};
    /// Where a config gives the heads, its numbers take the place of the ratios and the head size.
    bool fromConfig = false;

    bool operator==(const SplitRule&) const = default;
};

/// Joins the tensors that its patterns take to one name.
struct JoinRule {
    /// In order. A pattern with an index that `to` leaves out gives several parts, in the order of their numbers.
    std::vector<std::string> from{};
    std::string to{};
    Syntax syntax = Syntax::Segments;
    /// Along a new dimension.
    bool stack = false;
    int64_t dim = 0;
    int64_t groups = 1;
    /// Both as in a SplitRule.
    std::optional<int64_t> headSize{};
    bool fromConfig = false;

    bool operator==(const JoinRule&) const = default;
};

struct Transpose {
    /// The two to swap, unless there is an `order` for all.
    Shape dims{0, 1};
    Shape order{};

    bool operator==(const Transpose&) const = default;
};

struct Reshape {
    /// One size may be -1. If unset, the model's shape.
    std::optional<Shape> shape{};

    bool operator==(const Reshape&) const = default;
};

struct SwapHalves {
    int64_t dim = 0;

    bool operator==(const SwapHalves&) const = default;
};

struct RopePermute {
    bool toHalves = true;
    /// At most one is set. With neither, the head size is the model's.
    std::optional<int64_t> heads{};
    std::optional<int64_t> headSize{};
    int64_t dim = 0;
    /// Where a config gives the head size, that takes the place of the rule's.
    bool fromConfig = false;
    /// How many rows of each head rotate, if not all, and where in the head they start.
    std::optional<int64_t> rotarySize{};
    int64_t rotaryStart = 0;

    bool operator==(const RopePermute&) const = default;
};

struct Resize {
    int64_t dim = 0;
    /// If unset, the model's size.
    std::optional<int64_t> size{};
    /// If unset, it only trims.
    std::optional<Padding> padding{};

    bool operator==(const Resize&) const = default;
};

using Transform = std::variant<Transpose, Reshape, SwapHalves, RopePermute, Resize>;

/// Changes tensors, and leaves their names.
struct TransformRule {
    std::string keys{};
    Transform transform{};
    Syntax syntax = Syntax::Segments;

    bool operator==(const TransformRule&) const = default;
};

/// An adapter that is not opened with its rule, so that a rules file loads even where it is absent. Copies share what
/// was read.
class AdapterPath {
public:
    explicit AdapterPath(std::filesystem::path path);

    const std::filesystem::path& path() const { return m_path; }
    /// Reads it, unless that has been done. Throws an Error if it cannot be opened, and then tries again next time.
    const Adapter& open() const;
    /// What the last open() gave or threw. It reads the adapter only if nobody has tried yet.
    const Adapter& opened() const;

    bool operator==(const AdapterPath& other) const { return m_path == other.m_path; }

private:
    struct Reading;

    std::filesystem::path m_path;
    std::shared_ptr<Reading> m_reading;
};

/// Folds an adapter into its weights, and takes PEFT's wrappers out of the names.
struct MergeLoraRule {
    /// If unset, the pairs are in the checkpoint, and the rule gives their settings, as it does for a file without any.
    std::optional<AdapterPath> adapter{};
    LoraSettings settings{};
    /// Which adapter, where a file holds several, or which part of a pipeline.
    std::string name{};
    /// What the adapter's change is multiplied by.
    double strength = 1;

    bool operator==(const MergeLoraRule&) const = default;
};

/// How tensors that are called qweight, qzeros and scales are to be read.
enum class Packing : uint8_t { AsConfigSays, Gptq, GptqV2, Awq };

/// Turns quantized weights back into floats.
struct DequantizeRule {
    /// Of float8, in rows and columns. If empty, the config's, or else what the shapes leave possible.
    Shape block{};
    Packing packing = Packing::AsConfigSays;

    bool operator==(const DequantizeRule&) const = default;
};

struct RuleKind;

/// A rule of any further kind. It derives from a released one, so that a visitor which knows only those still compiles.
struct CustomRule : TransformRule {
    const RuleKind* kind = nullptr;
    /// A struct that only the kind's own file knows.
    std::any fields{};

    bool operator==(const CustomRule& other) const;
};

struct Rule {
    using Action = std::variant<MapRule, DropRule, KeepRule, ScopeMapRule, SplitRule, JoinRule, TransformRule,
                                MergeLoraRule, DequantizeRule, CustomRule>;

    Action action;
    bool enabled = true;
    /// The author's remark, which has no effect.
    std::string note{};
    /// The name of the one source whose keys it sees, and whose config it goes by. If empty, it sees all that are in
    /// play.
    std::string source{};

    bool operator==(const Rule&) const = default;
};

using Rules = std::vector<Rule>;

/// As in a rules file: "map", "rope-permute".
std::string_view kindName(const Rule& rule);
/// "blocks → layers".
std::string describe(const Rule& rule);
/// Throws an Error if the rule could never be applied.
void validate(const Rule& rule);
/// Whether it acts on values, and not on names alone.
bool changesTensors(const Rule& rule);

/// Reads the adapters that these rules name, so that no plan has to. One that fails is reported by its rule's outcome.
void openAdapters(const Rules& rules);

} // namespace ckptscope
