#include "core/formats/megatron/legacy.h"

#include "core/formats/megatron/rank.h"
#include "core/formats/megatron/rank_shapes.h"
#include "core/formats/megatron/repeated_weights.h"
#include "core/formats/megatron/settings.h"
#include "core/io/limits.h"
#include "core/io/parallel.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::megatron {
namespace {

using pickle::Object;

bool isModelKey(std::string_view key)
{
    return key == "model" || (key.starts_with("model") && parseNatural(key.substr(5)));
}

class Merger {
public:
    Merger(const Folder& folder, const Object& args, bool useMasters)
        : m_args(args),
          m_tensorRanks(degree(args.attribute("tensor_model_parallel_size").integer > 0 ? "tensor_model_parallel_size"
                                                                                        : "model_parallel_size")),
          m_stages(degree("pipeline_model_parallel_size")),
          m_expertRanks(degree("expert_model_parallel_size")),
          m_hasWholeExperts(m_tensorRanks > 1 && args.attribute("num_experts").integer > 0 &&
                            args.attribute("expert_tensor_parallel_size").integer == 1)
    {
        if (m_tensorRanks * m_stages * m_expertRanks > limits::ranks) {
            throw damaged({}, "its args claim too many ranks");
        }
        // Only args tell whether mp_rank_00_001 is a stage or an expert rank, and whether the last stage is there.
        m_ranks.resize(ranksInStage() * m_stages);
        std::vector<std::string> unclaimed = folder.list();
        std::vector<std::string> names;
        for (int64_t i = 0; i < std::ssize(m_ranks); ++i) {
            const int64_t place = i % ranksInStage();
            names.push_back(fmt::format("mp_rank_{:02}{}{}", place % m_tensorRanks,
                                        m_stages > 1 ? fmt::format("_{:03}", i / ranksInStage()) : "",
                                        m_expertRanks > 1 ? fmt::format("_{:03}", expertRankAt(place)) : ""));
            std::erase(unclaimed, names.back());
        }
        if (const auto extra = std::ranges::find_if(unclaimed, isRankFolderName); extra != unclaimed.end()) {
            throw Error(ErrorKind::Damaged, folder.path(),
                        fmt::format("its args give {}, and {} is none of them", describe(), *extra),
                        "If that folder is left from another run, move it away");
        }
        parallelFor(names.size(), folder.readers(),
                    [&](size_t i, unsigned /*thread*/) { m_ranks[i] = readRank(folder, names[i], useMasters); });
        requireOneIteration(names);
    }

    std::string describe() const
    {
        return fmt::format("TP {} × PP {} × EP {}", m_tensorRanks, m_stages, m_expertRanks);
    }

    StateDict merge(Contents& contents)
    {
        std::vector<std::string> faults;
        for (const Rank& rank : m_ranks) {
            if (rank.source) {
                contents.files.push_back(rank.source);
            }
            if (!rank.fault.empty()) {
                faults.push_back(rank.fault);
            }
            if (rank.warning && std::ranges::count(contents.warnings, *rank.warning) == 0) {
                contents.warnings.push_back(*rank.warning);
            }
        }
        const bool hasAllStages = standInForLostRanks();
        // Virtual pipelines deal the chunks out in turn: every stage's first, then every stage's second.
        for (int64_t chunk = 0; chunk < std::ranges::max(m_ranks, {}, &Rank::chunks).chunks; ++chunk) {
            for (int64_t stage = 0; stage < m_stages; ++stage) {
                addChunk(chunk, stage);
            }
        }
        StateDict state = m_weights.settled(
            m_stages > 1 && m_args.attribute("untie_embeddings_and_output_weights").integer == 0, contents);
        const int64_t expertSplit = m_args.attribute("expert_tensor_parallel_size").integer;
        // Before Core, a model with no decoder of its own called its layers the encoder.
        const int64_t layers =
            m_layersSoFar["decoder.layers."] + m_layersSoFar["language_model.transformer.layers."] +
            (m_layersSoFar["language_model.decoder.layers."] > 0 ? 0 : m_layersSoFar["language_model.encoder.layers."]);
        const int64_t declared = m_args.attribute("num_layers").integer;
        if (!faults.empty() && m_expertRanks > 1 && expertSplit > 1 && expertSplit != m_tensorRanks) {
            // Megatron then writes only some of the folders, so the others are not lost.
            faults = {
                "expert_tensor_parallel_size differs from tensor_model_parallel_size, and ckptscope does not join "
                "such ranks; save it again with --ckpt-format torch_dist"};
            state.makeUnreadable(faults.front());
        } else if (hasAllStages && m_stages > 1 && layers > 0 && declared > 0 && layers != declared) {
            faults.push_back(fmt::format("the stages hold {} layers, where args.num_layers is {}", layers, declared));
            state.makeUnreadable(listSome(faults, 3));
        } else if (m_expertRanks > 1 && m_expertsPerRank > 0 &&
                   m_expertsPerRank * m_expertRanks != degree("num_experts")) {
            faults.push_back(fmt::format("the ranks hold {} experts, where args give {} experts",
                                         m_expertsPerRank * m_expertRanks, m_args.attribute("num_experts").integer));
            state.makeUnreadable(listSome(faults, 3));
        } else if (!hasAllStages) {
            state.makeUnreadable(listSome(faults, 3) + ", so the layers cannot be numbered");
        }
        std::ranges::for_each(faults, [&contents](const std::string& fault) { contents.addFault(fault); });
        return state;
    }

private:
    int64_t degree(const char* name) const
    {
        return std::clamp<int64_t>(m_args.attribute(name).integer, 1, limits::ranks);
    }

    /// Where experts are whole, the expert ranks are the same processes as the tensor ranks, and not further ones.
    int64_t ranksInStage() const
    {
        return m_hasWholeExperts ? std::max(m_tensorRanks, m_expertRanks) : m_tensorRanks * m_expertRanks;
    }

    int64_t expertRankAt(int64_t place) const
    {
        return m_hasWholeExperts ? place % m_expertRanks : place / m_tensorRanks;
    }

    /// Each rank's masters agree with its own copies, so only this shows a file from another save.
    void requireOneIteration(const std::vector<std::string>& names)
    {
        const auto first = std::ranges::find_if(m_ranks, [](const Rank& rank) { return rank.fault.empty(); });
        for (size_t i = 0; i < m_ranks.size(); ++i) {
            if (m_ranks[i].fault.empty() && m_ranks[i].iteration != first->iteration) {
                m_ranks[i].fault = fmt::format("{} is from iteration {}, but {} from iteration {}", names[i],
                                               m_ranks[i].iteration, names[first - m_ranks.begin()], first->iteration);
            }
        }
    }

    std::span<Rank> ranksOf(int64_t stage)
    {
        return std::span(m_ranks).subspan(stage * ranksInStage(), ranksInStage());
    }

    /// The ranks of a stage have the same names and shapes, so one can lend them to a lost one for browsing.
    bool standInForLostRanks()
    {
        bool hasAllStages = true;
        for (int64_t stage = 0; stage < m_stages; ++stage) {
            const std::span<Rank> ranks = ranksOf(stage);
            const auto sound = std::ranges::find_if(ranks, [](const Rank& rank) { return rank.fault.empty(); });
            hasAllStages = hasAllStages && sound != ranks.end();
            for (Rank& rank : ranks) {
                if (!rank.fault.empty() && sound != ranks.end()) {
                    rank.state = sound->state;
                    rank.state.makeUnreadable(rank.fault);
                    rank.copies = rank.state;
                }
            }
        }
        return hasAllStages;
    }

    void addChunk(int64_t chunk, int64_t stage)
    {
        static const RE2 layerName(R"(((?:.*\.)?(?:decoder|encoder|transformer)\.layers\.)(\d{1,6})(\..*))");
        const std::string prefix = std::to_string(chunk) + ".";
        const std::map<std::string, int64_t> offsets = m_layersSoFar;
        for (int64_t place = 0; place < ranksInStage(); place += m_hasWholeExperts ? 1 : m_tensorRanks) {
            const std::span<Rank> following = ranksOf(stage).subspan(place);
            const bool startsGroup = place % m_tensorRanks == 0 && std::ssize(following) >= m_tensorRanks;
            const RankShapes shapes(following[0].state);
            for (const NamedTensor& weight : following[0].state.weights()) {
                const bool isWhole = m_hasWholeExperts && contains(weight.key, ".experts.");
                if (!weight.key.starts_with(prefix) || (!isWhole && !startsGroup)) {
                    continue;
                }
                std::string name = weight.key.substr(prefix.size());
                std::string scope;
                std::string rest;
                if (int64_t layer = 0; RE2::FullMatch(name, layerName, &scope, &layer, &rest)) {
                    layer += offsets.contains(scope) ? offsets.at(scope) : 0;
                    m_layersSoFar[scope] = std::max(m_layersSoFar[scope], layer + 1);
                    name = fmt::format("{}{}{}", scope, layer, rest);
                }
                addWeight(std::move(name), weight.key, following.first(isWhole ? 1 : m_tensorRanks),
                          expertRankAt(place), shapes.around(weight.key));
            }
        }
    }

    void addWeight(std::string name, const std::string& key, std::span<const Rank> ranks, int64_t expertRank,
                   const Surroundings& surroundings)
    {
        static const RE2 expertName(
            R"((.*\.local_experts\.|.*\.experts\.linear_fc[12]\.(?:weight|bias))(\d{1,6})(\..*|))");
        std::string front;
        std::string back;
        int64_t expert = 0;
        const bool isNumbered = RE2::FullMatch(name, expertName, &front, &expert, &back);
        if (isNumbered) {
            m_expertsPerRank = std::max(m_expertsPerRank, expert + 1);
            name = fmt::format("{}{}{}", front, expert + expertRank * (degree("num_experts") / m_expertRanks), back);
        }
        std::vector<Tensor> pieces;
        std::ranges::transform(ranks, std::back_inserter(pieces),
                               [&key](const Rank& rank) { return rank.state.find(key); });
        // Masters count only if every rank's was identified.
        if (std::ranges::any_of(pieces,
                                [&](const Tensor& piece) { return piece && piece->dtype() != pieces[0]->dtype(); })) {
            std::ranges::transform(ranks, pieces.begin(), [&key](const Rank& rank) { return rank.copies.find(key); });
        }
        const bool isFused = !isNumbered && contains(name, ".experts.") && m_expertRanks * m_tensorRanks > 1;
        m_weights.add(
            name, isFused ? unreadableLike(*pieces[0],
                                           "it fuses several experts, and their split over the ranks is not recorded")
                          : mergeInSurroundings(name, pieces, m_args, surroundings));
    }

    const Object& m_args;
    int64_t m_tensorRanks;
    int64_t m_stages;
    int64_t m_expertRanks;
    bool m_hasWholeExperts;
    /// By stage, and then in the order of the processes.
    std::vector<Rank> m_ranks;
    std::map<std::string, int64_t> m_layersSoFar;
    /// Going by the keys.
    int64_t m_expertsPerRank = 0;
    RepeatedWeights m_weights;
};

TorchFile firstReadableRank(const Folder& folder)
{
    std::exception_ptr failure;
    for (const std::string& name : folder.list()) {
        try {
            if (isRankFolderName(name)) {
                return readTorchFile(folder.open(fileIn(folder, name)));
            }
        } catch (const Error&) {
            failure = failure ? failure : std::current_exception();
        }
    }
    if (!failure) {
        throw Error(ErrorKind::NotFound, folder.path(), "it has no mp_rank folders");
    }
    std::rethrow_exception(failure);
}

} // namespace

bool isRankFolderName(const std::string& name)
{
    static const RE2 pattern(R"(mp_rank_\d\d+(_\d{3})*)");
    return RE2::FullMatch(name, pattern);
}

bool isLegacyFolder(const Folder& folder)
{
    return std::ranges::any_of(folder.list(), isRankFolderName);
}

Contents readLegacy(const Folder& folder, bool useMasters)
{
    TorchFile first = firstReadableRank(folder);
    Merger merger(folder, first.root()["args"], useMasters);
    Contents contents{.format = "Megatron, " + merger.describe(), .weightsRoot = "model"};
    contents.tree = metadataOf(
        first, [](std::string_view key) { return isModelKey(key) || key == "optimizer" || key == "rng_state"; });
    contents.tree.children.push_back(merger.merge(contents).toNode("model"));
    return heedingSettings(std::move(contents), folder);
}

} // namespace ckptscope::megatron
