#pragma once

#include "core/io/folder.h"
#include "core/tensor/roots.h"

#include <optional>

namespace ckptscope {

class ConfigFile;

/// One saved state of a training run.
struct Step {
    /// As `--step` takes it: "global_step40", "non_persistent/iter_0000003".
    std::string name;
    /// Unset where the name does not tell.
    std::optional<int64_t> number;
    Location location;
};

struct StepSelection {
    /// Oldest first; empty if the checkpoint is not part of a run.
    std::vector<Step> all{};
    std::string chosen{};
    /// "the file 'latest' names it".
    std::string reason{};
};

/// A whole torch.save archive inside a larger file.
struct InnerArchive {
    SourcePtr file;
    /// How long the file must be.
    int64_t end = 0;
    /// The name of what is in it.
    std::string holds;
    std::function<SourcePtr()> open;
};

/// All that a reader found, before a weights root is chosen.
struct Contents {
    /// What was opened, as shown to the user.
    std::string path{};
    /// "torch.save (zip)", "safetensors, 4 shards".
    std::string format{};
    Node tree{};
    /// Every file that belongs to the checkpoint.
    std::vector<SourcePtr> files{};
    /// Where its config and tokenizer files would be.
    FolderPtr folder{};
    std::vector<std::string> warnings{};
    /// Set by the readers that put the weights together themselves.
    std::optional<std::string> weightsRoot{};
    StepSelection steps{};

    /// Those of the warnings that are about absent or damaged files.
    std::vector<std::string> faults{};
    /// What only a health check reads: archives in the files, and the rest of a folder that is all the checkpoint's.
    std::vector<InnerArchive> innerArchives{};
    FolderPtr ownFolder{};
    /// Files that must be in it, though opening did not need them.
    std::vector<std::string> spareFiles{};
    /// Those of the warnings that say what the reader could not settle about the weights. `--strict` refuses them.
    std::vector<std::string> doubts{};
    /// Which entry of the table of formats it is. Code goes by this, and `format` is for people.
    std::string formatId{};
    /// Null if there is none in `folder`.
    std::shared_ptr<const ConfigFile> config{};
    /// Whether some master weights cannot be used, though their 16-bit copies can.
    bool hasOnlySoundCopies = false;
    /// Whether the weights were at the top of the tree, and have been moved out of it. See Checkpoint::taking.
    bool lacksWeights = false;

    void addDoubt(const std::string& doubt)
    {
        warnings.push_back(doubt);
        doubts.push_back(doubt);
    }

    void addFault(const std::string& fault)
    {
        warnings.push_back(fault);
        faults.push_back(fault);
    }
};

struct NamedTensor {
    std::string key;
    Tensor tensor;
};

/// An `_extra_state` entry, which is no weight but which `load_state_dict` expects.
struct ExtraState {
    std::string key;
    /// Null where the state is not a tensor.
    Tensor tensor;
    /// How many weights come before it.
    size_t position = 0;
};

class Checkpoint;

/// A further checkpoint, whose weights follow those of another under a scope of their own.
struct AddedSource {
    /// "@decoder".
    std::string scope;
    std::shared_ptr<const Checkpoint> checkpoint;
    size_t firstWeight = 0;
};

/// An opened checkpoint or model, seen from one weights root. Immutable.
class Checkpoint {
public:
    /// Without a `root`, it is found by findWeightsRoot. "" and "." are the top.
    Checkpoint(std::shared_ptr<const Contents> contents, const std::optional<std::string>& root);
    /// The same, but where the tree's tensors are one flat list, they move out of it, which saves a third of the
    /// memory.
    static std::shared_ptr<const Checkpoint> taking(Contents contents, const std::optional<std::string>& root);

    const Contents& contents() const { return *m_contents; }
    const std::string& path() const { return m_contents->path; }

    const std::string& root() const { return m_root; }
    const std::vector<RootCandidate>& rootCandidates() const { return m_rootCandidates; }
    /// The same files from another root, without reading them again.
    std::shared_ptr<const Checkpoint> withRoot(const std::string& root) const;

    /// In the file's order. A key occurs twice if two paths spell it, as `{"a.b": x, "a": {"b": y}}` does.
    const std::vector<NamedTensor>& weights() const { return m_weights; }
    const std::vector<ExtraState>& extraState() const { return m_extraState; }
    /// Elements in all weights, counting tied ones once.
    int64_t parameters() const { return m_parameters; }
    /// Groups of keys that are one tensor.
    std::vector<std::vector<std::string>> ties() const;
    /// False for a model spec.
    bool hasValues() const;

    /// The reader's warnings, and what this root leaves out.
    const std::vector<std::string>& warnings() const { return m_warnings; }

    /// `base` with the weights of others after its own. The contents and the root stay those of `base`.
    static std::shared_ptr<const Checkpoint> combined(const std::shared_ptr<const Checkpoint>& base,
                                                      std::vector<AddedSource> added);
    const std::vector<AddedSource>& added() const { return m_added; }
    /// This one, or what it was combined from.
    const Checkpoint& base() const { return m_base ? *m_base : *this; }
    /// Null for a weight of the base.
    const AddedSource* sourceOf(size_t weight) const;

private:
    Place resolveRoot(const std::optional<std::string>& root) const;
    void requireWithinLimits() const;
    void collect(const Node& node, const std::string& path);

    std::shared_ptr<const Contents> m_contents;
    std::vector<RootCandidate> m_rootCandidates;
    std::string m_root;
    std::vector<NamedTensor> m_weights;
    std::vector<ExtraState> m_extraState;
    std::vector<std::string> m_arrays;
    int64_t m_parameters = 0;
    std::vector<std::string> m_warnings;
    std::shared_ptr<const Checkpoint> m_base;
    std::vector<AddedSource> m_added;
};

using CheckpointPtr = std::shared_ptr<const Checkpoint>;

/// A root as `--root` takes it: the top is ".".
std::string rootName(const std::string& path);

} // namespace ckptscope
