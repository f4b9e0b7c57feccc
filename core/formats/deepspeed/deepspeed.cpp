#include "core/formats/deepspeed/deepspeed.h"

#include "core/formats/deepspeed/layout.h"
#include "core/formats/deepspeed/module_names.h"
#include "core/formats/deepspeed/overlay.h"
#include "core/formats/deepspeed/tensor_parallel.h"
#include "core/formats/deepspeed/tied_layers.h"
#include "core/formats/deepspeed/zero.h"
#include "core/formats/ranks/unnamed_masters.h"
#include "core/formats/torch/torch_tree.h"
#include "core/tensor/masters.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::deepspeed {
namespace {

using pickle::Kind;
using pickle::Object;

constexpr int64_t maxFiles = 100'000;

class Reader {
public:
    Reader(const Folder& folder, bool useMasters, int64_t tensorRank = 0)
        : m_folder(folder),
          m_files(folder),
          m_useMasters(useMasters),
          m_tensorRank(tensorRank),
          m_first(open(m_files.modelStates(tensorRank)))
    {
        if (const int64_t count = sequenceRanksOf(m_first.root(), m_files); count > 1) {
            m_files.foldSequenceRanks(count);
        }
    }

    Contents run()
    {
        const int64_t tensorRanks = recordedTensorRanks(m_first.root(), m_files);
        readWeights(tensorRanks > 1);
        if (tensorRanks > 1) {
            joinTensorRanks(tensorRanks);
        }
        m_contents.format = formatName(tensorRanks);
        m_contents.weightsRoot = "module";
        m_contents.tree = metadataOf(m_first, [](std::string_view key) {
            return key == "module" || key == "optimizer" || key == "frozen_param_fragments";
        });
        // Lightning up to 2.0 wraps the module once more.
        m_contents.tree.children.push_back(m_state.toNode("module", [](const std::string& key) {
            constexpr std::string_view wrapper = "_forward_module.";
            return key.substr(key.starts_with(wrapper) ? wrapper.size() : 0);
        }));
        return std::move(m_contents);
    }

private:
    bool isPipeline() const { return isPipelineRun(m_first.root()); }

    /// Of all parts, or only of this reader's tensor rank.
    void readWeights(bool isOneTensorRank)
    {
        const Object& states = m_first.root();
        const int64_t parts = std::clamp(states["mp_world_size"].integer, m_files.parts, maxFiles);
        const bool isSplit = isSplitOverParts(states, m_files);

        m_state.add(treeOf(m_first, states["module"]));
        addLayersAndExperts();
        if (const std::string reason = whyLayoutIsUnread(states, isSplit && !isOneTensorRank); !reason.empty()) {
            refuse(reason);
        }
        if (const auto unknown = unknownModelStates(states); !unknown.empty()) {
            m_contents.addDoubt("Its model states have entries that ckptscope does not know, and that may change the "
                                "layout of the weights: " +
                                listSome(unknown));
        }
        const int64_t end = isSplit && !isPipeline() ? m_tensorRank + 1 : parts;
        for (int64_t part = m_tensorRank; part < end && (m_overlay.hasCopies || m_files.isUniversal); ++part) {
            addPart(part);
        }
        if (isPipeline()) {
            std::ranges::move(restoreTiedLayers(m_overlay.masters, m_state), std::back_inserter(m_contents.warnings));
        }
        if (isPipeline() && !m_listsLayers) {
            m_contents.addDoubt(
                "Nothing here lists the pipeline's layers, so a lost layer file would look like a layer "
                "without weights: compare with a model to be sure");
        }
        for (const Object* name : states["buffer_names"].items) {
            m_overlay.buffers.insert(name->text);
        }
        m_overlay.isStage3 = m_files.isStage3;
        if (m_overlay.hasCopies && matchModuleNames(m_overlay, m_state)) {
            m_contents.hasOnlySoundCopies = !m_files.isStage3;
        }
        m_overlay.applyTo(m_state, m_contents.warnings);
    }

    void joinTensorRanks(int64_t count)
    {
        std::vector<StateDict> states{m_state};
        for (int64_t rank = 1; rank < count; ++rank) {
            std::optional<std::string> fault;
            try {
                Reader other(m_folder, m_useMasters, rank);
                other.readWeights(true);
                states.push_back(other.m_state);
                adoptNotes(other.m_contents);
                if (other.m_first.root()["global_steps"].integer != m_first.root()["global_steps"].integer) {
                    fault = fmt::format("{} is from another step than {}", m_files.modelStates(rank),
                                        m_files.modelStates(0));
                }
            } catch (const Error& error) {
                fault = faultOf(m_files.modelStates(rank), error);
            }
            if (fault) {
                m_contents.addFault(*fault);
                return m_state.makeUnreadable(*fault);
            }
        }
        m_state = joinAsRecorded(states, m_first.root(), m_overlay.buffers);
    }

    void adoptNotes(const Contents& other)
    {
        m_contents.files.insert(m_contents.files.end(), other.files.begin(), other.files.end());
        m_contents.spareFiles.insert(m_contents.spareFiles.end(), other.spareFiles.begin(), other.spareFiles.end());
        m_contents.hasOnlySoundCopies = m_contents.hasOnlySoundCopies || other.hasOnlySoundCopies;
        for (const auto list : {&Contents::warnings, &Contents::faults, &Contents::doubts}) {
            std::ranges::copy_if(other.*list, std::back_inserter(m_contents.*list), [&](const std::string& note) {
                return std::ranges::count(m_contents.*list, note) == 0;
            });
        }
    }

    TorchFile open(const std::string& name)
    {
        m_contents.files.push_back(m_folder.open(name));
        return readTorchFile(m_contents.files.back());
    }

    /// A file that cannot be read stands in the tree for whatever it held, so that no export passes over it.
    void withFile(const std::string& name, const std::function<void(TorchFile&)>& use)
    {
        std::optional<TorchFile> file;
        try {
            file = open(name);
        } catch (const Error& error) {
            addFault(name, faultOf(name, error));
            return;
        }
        use(*file);
    }

    void addFault(const std::string& name, const std::string& fault)
    {
        m_state.set(name.substr(0, name.rfind('.')), absentTensor(DType::Unknown, {}, Presence::Unreadable, fault));
        m_contents.addFault(fault);
    }

    void refuse(const std::string& reason)
    {
        m_overlay.hasCopies = false;
        m_state.makeUnreadable(reason);
    }

    void addLayersAndExperts()
    {
        for (const TagFiles::Layer& layer : m_files.layers) {
            if (layer.part == 0) {
                withFile(layer.name, [&](TorchFile& file) {
                    m_state.add(treeOf(file, file.root()), std::to_string(layer.number));
                });
            }
        }
        std::vector<std::string> experts = m_files.experts;
        const Shape counts = m_first.root()["num_experts"].integers().value_or(Shape());
        const bool namedByLayer = experts.empty() || experts[0].starts_with("layer_");
        for (int64_t layer = 0; layer < std::ssize(counts) && namedByLayer; ++layer) {
            for (int64_t expert = 0; expert < counts[layer] && std::ssize(experts) < maxFiles; ++expert) {
                if (!m_folder.hasFile(expertFile(layer, expert))) {
                    experts.push_back(expertFile(layer, expert));
                }
            }
        }
        for (const std::string& name : experts) {
            withFile(name, [this](TorchFile& file) { m_state.add(treeOf(file, file.root())); });
        }
    }

    /// A part is a pipeline stage, or else the whole model.
    void addPart(int64_t part)
    {
        if (part == m_tensorRank) {
            addMasters(part, m_first);
        } else {
            withFile(m_files.modelStates(part), [&](TorchFile& file) { addMasters(part, file); });
        }
    }

    void addMasters(int64_t part, TorchFile& file)
    {
        const Object& states = file.root();
        for (const auto& [alias, owner] : states["shared_params"].entries) {
            m_overlay.aliases.emplace_back(alias->text, owner->text);
        }
        requireLayers(states);
        if (!m_useMasters && !m_files.isStage3) {
            return;
        }
        if (m_files.optimizerRanks.empty() && !m_files.isStage3 && !m_files.isUniversal) {
            addUnpartitionedMasters(file);
            return;
        }
        ZeroWeights zero = (m_files.isUniversal ? readUniversal : readZero)(m_folder, m_files, part, states);
        m_ranks = zero.ranks;
        m_stage = zero.stage;
        for (int64_t rank = 1; m_files.isStage3 && !m_files.isUniversal && rank < m_ranks; ++rank) {
            m_contents.spareFiles.push_back(m_files.modelStates(part, rank));
        }
        if (!zero.faults.empty()) {
            m_contents.addFault(
                listSome(zero.faults) +
                (m_files.isStage3 ? "" : ". The 16-bit weights are whole, and can be read in place of the masters"));
            m_contents.hasOnlySoundCopies = !m_files.isStage3;
        }
        if (!zero.faults.empty() && (zero.masters.empty() || !m_files.experts.empty())) {
            m_state.makeUnreadable(listSome(zero.faults, 3)); // which weights had masters there is not known
        }
        std::ranges::move(zero.masters, std::back_inserter(m_overlay.masters));
        std::ranges::move(zero.frozen, std::back_inserter(m_overlay.frozen));
        std::ranges::move(zero.files, std::back_inserter(m_contents.files));
    }

    /// A gap in a pipeline's layer numbers may be a plain function, so only the recorded shapes show a lost file.
    void requireLayers(const Object& states)
    {
        for (const char* list : {"param_shapes", "frozen_param_shapes"}) {
            for (const auto& group : isPipelineRun(states) ? parseShapes(states[list]) : ParameterGroups()) {
                for (const auto& [name, shape] : group) {
                    m_listsLayers = true;
                    if (const auto layer = parseNatural(name.substr(0, name.find('.')));
                        layer && !m_state.find(keyInModule(name, m_state))) {
                        m_state.set(name, absentTensor(DType::F32, shape, Presence::Unreadable,
                                                       layerFile(*layer) + " is absent or lacks it"));
                    }
                }
            }
        }
    }

    void addUnpartitionedMasters(TorchFile& file)
    {
        const Object& optimizer = file.root()["optimizer"];
        const Object& groups = optimizer[optimizer["fp32_groups"].isSequence() ? "fp32_groups" : "fp32_groups_flat"];
        std::optional<std::string> warning = adoptUnnamedMasters(readMasterGroups(file, groups, m_state), m_state);
        m_stage = file.root()["ds_config"]["zero_optimization"]["stage"].integer;
        if (m_stage > 0) {
            warning =
                fmt::format("There are no optimizer files such as {}, and so no fp32 master weights: these are the "
                            "weights in training precision",
                            m_files.optimizerStates(0, 0));
        } else if (!groups.isSequence() && !m_files.experts.empty() &&
                   std::ranges::any_of(m_state.weights(), [](const NamedTensor& each) {
                       return originOf(*each.tensor) == Origin::Widened;
                   })) {
            warning = "Without ZeRO, the master weights of a mixture of experts are not read: these are the weights in "
                      "training precision";
        }
        if (warning) {
            m_contents.warnings.push_back(*warning);
        }
    }

    std::string formatName(int64_t tensorRanks) const
    {
        const bool isLightning = !m_first.root()["pytorch-lightning_version"].is(Kind::None);
        return fmt::format("{}DeepSpeed{}{}{}{}{}", isLightning ? "Lightning, " : "",
                           m_files.isUniversal ? " universal"
                           : m_stage > 0       ? fmt::format(" ZeRO-{}", m_stage)
                                               : "",
                           tensorRanks > 1 ? fmt::format(" AutoTP {}", tensorRanks) : "",
                           isPipeline() ? " pipeline" : "", m_files.experts.empty() ? "" : " MoE",
                           m_ranks > 0 && !m_files.isUniversal ? ", " + counted(m_ranks, "rank") : "");
    }

    const Folder& m_folder;
    TagFiles m_files;
    bool m_useMasters;
    int64_t m_tensorRank;
    Contents m_contents;
    TorchFile m_first;

    StateDict m_state;
    Overlay m_overlay;
    bool m_listsLayers = false;
    int64_t m_stage = 0;
    int64_t m_ranks = 0;
};

} // namespace

Contents read(const Folder& folder, bool useMasters)
{
    std::vector<std::string> opened = folder.list();
    std::erase_if(opened, [useMasters](const std::string& name) {
        // Stage 3 has model states for each rank, and the first usually tells all.
        const bool isSpare = name.starts_with("zero_pp_rank_") && !name.starts_with("zero_pp_rank_0_") &&
                             name.ends_with("model_states.pt");
        return !isRankFile(name) || isSpare || (!useMasters && name.ends_with("optim_states.pt"));
    });
    std::ranges::stable_partition(opened, [](const std::string& name) { return name.ends_with("model_states.pt"); });
    folder.lookAhead(opened);
    return Reader(folder, useMasters).run();
}

} // namespace ckptscope::deepspeed
