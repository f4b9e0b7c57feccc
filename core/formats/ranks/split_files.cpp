#include "core/formats/ranks/split_files.h"

#include "core/formats/ranks/replicas.h"
#include "core/formats/ranks/split_names.h"
#include "core/formats/ranks/state_dict.h"
#include "core/formats/tensor_file.h"
#include "core/tensor/unjoined.h"
#include "core/text/json.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

struct SliceEvidence {
    /// "b.pt beside it holds other values".
    std::string text;
    bool isProof = false;
};

StateDict weightsIn(const Contents& contents)
{
    StateDict state;
    state.add(*findWeightsRoot(contents.tree).node);
    return state;
}

enum class Relation : uint8_t {
    Replica,
    Slice, ///< its matrices differ, while trained vectors such as norms are the same
    Unknown,
};

Relation relationOf(const StateDict& own, const Location& location)
{
    int64_t sharedVectors = 0;
    int64_t sharedMatrices = 0;
    int64_t otherMatrices = 0;
    bool isSame = true;
    try {
        const StateDict other = weightsIn(readTensorFile(location.folder->open(location.file)));
        if (other.weights().size() != own.weights().size()) {
            return Relation::Unknown;
        }
        for (const auto& [key, tensor] : own.weights()) {
            const Tensor twin = other.find(key);
            if (!twin || tensor->presence() != Presence::Stored) {
                return Relation::Unknown;
            }
            if (isKeptPerRank(key)) {
                continue;
            }
            const bool isShared = oneOfReplicas({tensor, twin}, Likeness::Exact, {})->presence() == Presence::Stored;
            isSame = isSame && isShared;
            if (tensor->shape().size() > 1) {
                ++(isShared ? sharedMatrices : otherMatrices);
            } else if (isShared && key.ends_with("weight") && !looksConstant(*tensor)) {
                ++sharedVectors;
            }
        }
    } catch (const Error&) {
        return Relation::Unknown;
    }
    return isSame                                                ? Relation::Replica
           : sharedVectors > 0 && otherMatrices > sharedMatrices ? Relation::Slice
                                                                 : Relation::Unknown;
}

/// With no other rank in sight. Meta numbers a whole model too, and there the shapes tell.
std::optional<SliceEvidence> evidenceOfNumber(const NumberedSet& set, const std::string& file)
{
    if (set.counts != NumberedSet::Counts::Ranks || (set.number == 0 && file.starts_with("consolidated"))) {
        return std::nullopt;
    }
    return SliceEvidence{fmt::format("its name says that it is rank {}", set.number), set.number > 0};
}

std::optional<SliceEvidence> evidenceOfSiblings(const NumberedSet& set, const Contents& contents)
{
    using Counts = NumberedSet::Counts;
    const bool startsAtZero = set.number == 0 || set.others.contains(0);
    if (set.counts == Counts::Anything && !startsAtZero && !set.mayCountFromOne) {
        return std::nullopt;
    }
    std::set<std::string> merged;
    for (const SourcePtr& file : contents.files) {
        merged.insert(file->name());
    }
    const StateDict own = weightsIn(contents);
    for (const auto& [number, other] : set.others) {
        const Relation relation = merged.contains(other.path()) ? Relation::Replica : relationOf(own, other);
        if (set.counts == Counts::Anything && relation != Relation::Slice) {
            return std::nullopt;
        }
        if (relation == Relation::Slice) {
            return SliceEvidence{other.path() + " has the same norms, but other matrices",
                                 set.counts != Counts::Anything};
        }
        if (relation == Relation::Unknown) {
            return SliceEvidence{other.path() + " is numbered as another part, and is no copy of it",
                                 startsAtZero || set.counts == Counts::Ranks};
        }
    }
    return std::nullopt;
}

/// Meta's files keep their norms whole, so a slice shows in its own shapes.
std::optional<SliceEvidence> evidenceOfMetaShapes(const Location& location, const Contents& contents)
{
    if (!location.file.starts_with("consolidated.")) {
        return std::nullopt;
    }
    const StateDict state = weightsIn(contents);
    const Tensor embedding = state.find("tok_embeddings.weight");
    const Tensor query = state.find("layers.0.attention.wq.weight");
    if (!query || query->shape().size() != 2 || query->count() == 0) {
        return std::nullopt;
    }
    const int64_t rows = query->shape()[0];
    const int64_t width = query->shape()[1];
    const auto isShareOf = [](int64_t part, int64_t whole) { return part > 0 && part < whole && whole % part == 0; };
    if (embedding && embedding->shape().size() == 2 && isShareOf(embedding->shape()[1], width)) {
        return SliceEvidence{
            fmt::format("its embedding has {} of the model's {} columns", embedding->shape()[1], width), true};
    }
    const int64_t declared = declaredQueryRows(*location.folder);
    if (!isShareOf(rows, declared > 0 ? declared : width)) {
        return std::nullopt;
    }
    return declared > 0
               ? SliceEvidence{fmt::format("its wq has {} rows, where params.json gives {}", rows, declared), true}
               : SliceEvidence{fmt::format("its wq has {} rows for a width of {}", rows, width), false};
}

/// `ranks` has the node at this place in each rank's file, or null.
void gatherSlices(Node& node, const std::vector<const Node*>& ranks, const std::string& reason,
                  std::map<std::vector<Tensor>, Tensor>& gathered)
{
    if (node.tensor && node.tensor->presence() == Presence::Stored) {
        std::vector<Tensor> slices;
        std::ranges::transform(ranks, std::back_inserter(slices),
                               [](const Node* rank) { return rank ? rank->tensor : nullptr; });
        const bool isInAll = std::ranges::count(slices, nullptr) == 0;
        node.tensor = isInAll ? gathered.try_emplace(slices, unjoinedSlices(slices, reason)).first->second // ties stay
                              : unreadableLike(*node.tensor, reason);
    }
    for (size_t place = 0; place < node.children.size(); ++place) {
        std::vector<const Node*> below;
        std::ranges::transform(ranks, std::back_inserter(below), [&](const Node* rank) {
            const bool inStep =
                rank && place < rank->children.size() && rank->children[place].name == node.children[place].name;
            return inStep ? &rank->children[place] : nullptr;
        });
        gatherSlices(node.children[place], below, reason, gathered);
    }
}

/// Returns false, and changes nothing, unless the set's numbers have no gap and all its files can be read.
bool withholdSlices(NumberedSet set, const Location& location, Contents& contents, const std::string& reason)
{
    set.others.emplace(set.number, location);
    const int64_t first = set.others.begin()->first;
    if (first > (set.mayCountFromOne ? 1 : 0) || set.others.rbegin()->first - first + 1 != std::ssize(set.others)) {
        return false;
    }
    std::vector<Contents> ranks;
    try {
        for (const auto& [number, file] : set.others) {
            ranks.push_back(readTensorFile(file.folder->open(file.file)));
        }
    } catch (const Error&) {
        return false;
    }
    std::vector<const Node*> trees;
    contents.files.clear();
    for (const Contents& rank : ranks) {
        trees.push_back(&rank.tree);
        contents.files.push_back(rank.files.front());
    }
    std::map<std::vector<Tensor>, Tensor> gathered;
    gatherSlices(contents.tree, trees, reason, gathered);
    return true;
}

} // namespace

int64_t declaredQueryRows(const Folder& folder)
{
    try {
        const Json params = folder.hasFile("params.json") ? readJson(*folder.open("params.json")) : Json();
        const auto size = [&params](std::string_view name) -> int64_t {
            return member(params, name).is_number_unsigned() ? member(params, name).get<int32_t>() : 0;
        };
        return size("head_dim") > 0 ? size("head_dim") * size("n_heads") : size("dim");
    } catch (const Error&) {
        return 0; // the shapes alone must tell
    }
}

void makeAllUnreadable(Node& tree, const std::string& reason)
{
    if (tree.tensor && tree.tensor->presence() == Presence::Stored) {
        tree.tensor = unreadableLike(*tree.tensor, reason);
    }
    for (Node& child : tree.children) {
        makeAllUnreadable(child, reason);
    }
}

void refuseOneSlice(const Location& location, Contents& contents)
{
    std::vector<std::optional<SliceEvidence>> found;
    std::vector<NumberedSet> sets = numberedSetsOf(location);
    std::vector<NumberedSet> proven;
    for (NumberedSet& set : sets) {
        found.push_back(set.others.empty() ? evidenceOfNumber(set, location.file) : evidenceOfSiblings(set, contents));
        if (found.back() && found.back()->isProof) {
            proven.push_back(std::move(set));
        }
    }
    found.push_back(evidenceOfMetaShapes(location, contents));
    if (statesSeveralRanks(location.file)) {
        found.emplace_back(SliceEvidence{"its name says that there are several ranks", true});
    }
    std::erase(found, std::nullopt);
    if (const auto proof = std::ranges::find_if(found, [](const auto& each) { return each->isProof; });
        proof != found.end()) {
        const std::string reason =
            fmt::format("{} is one slice of a model-parallel set ({}), and the files do not record how they were "
                        "split; join them with their framework's script, or to take this one as it is, open a copy "
                        "under another name and folder",
                        location.file, (*proof)->text);
        // With two numbers that count ranks, one may count stages.
        if (proven.size() != 1 || contents.files.size() != 1 ||
            !withholdSlices(proven[0], location, contents, reason)) {
            makeAllUnreadable(contents.tree, reason);
        }
    } else if (!found.empty()) {
        contents.addDoubt(fmt::format("{} may be one slice of a model-parallel set, and not the whole model: {}",
                                      location.file, found.front()->text));
    }
}

} // namespace ckptscope
