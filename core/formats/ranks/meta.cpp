// Meta's consolidated.NN.pth, one for each tensor-parallel rank of fairscale's layers.

#include "core/formats/ranks/replicas.h"
#include "core/formats/ranks/split_files.h"
#include "core/formats/ranks/state_dict.h"
#include "core/formats/table.h"
#include "core/formats/tensor_file.h"
#include "core/tensor/unjoined.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope {
namespace meta {
namespace {

constexpr std::string_view formatId = "meta";
constexpr const char* queryKey = "layers.0.attention.wq.weight";

std::string fileOfRank(size_t rank)
{
    return fmt::format("consolidated.{:02}.pth", rank);
}

/// Unset for a weight that is whole on each rank, or unknown.
std::optional<size_t> splitDimension(const std::string& key, const Shape& shape, int64_t width)
{
    static const RE2 byRows(R"((output|layers\.\d+\.(attention\.w[qkv]|feed_forward\.w[13]))\.weight)");
    static const RE2 byColumns(R"(layers\.\d+\.(attention\.wo|feed_forward\.w2)\.weight)");
    if (shape.size() != 2) {
        return std::nullopt;
    }
    if (key == "tok_embeddings.weight") { // Llama 2 cuts the width, and Llama 3 the vocabulary
        return shape[1] == width ? 0 : 1;
    }
    return RE2::FullMatch(key, byRows) ? 0 : RE2::FullMatch(key, byColumns) ? std::optional<size_t>(1) : std::nullopt;
}

Tensor joined(const std::string& key, const std::vector<Tensor>& pieces, int64_t width)
{
    static const RE2 replicated(R"((layers\.\d+\.(attention|ffn)_)?norm\.weight|(.*\.)?rope\.freqs)");
    if (RE2::FullMatch(key, replicated)) {
        return oneOfReplicas(pieces, Likeness::Drifting,
                             "it should be the same in each consolidated file, so they may be from different saves");
    }
    const std::optional<size_t> dim = splitDimension(key, pieces[0]->shape(), width);
    if (!dim) {
        return unjoinedSlices(pieces, "its name does not tell how it is split over the consolidated files");
    }
    // As when there are more ranks than heads of keys and values.
    if (!looksConstant(*pieces[0]) && looksAlike(*pieces[0], *pieces[1], Likeness::Exact)) {
        return unreadableLike(*pieces[0],
                              "it should be split over the consolidated files, but two hold the same values");
    }
    return concatenated(pieces, *dim);
}

bool isTwinOf(const StateDict& first, const StateDict& other)
{
    return other.weights().size() == first.weights().size() &&
           std::ranges::all_of(first.weights(), [&other](const NamedTensor& weight) {
               const Tensor twin = other.find(weight.key);
               return twin && twin->shape() == weight.tensor->shape() && twin->dtype() == weight.tensor->dtype() &&
                      twin->presence() == Presence::Stored;
           });
}

/// Leaves a set that is incomplete or of another kind as it is, for refuseOneSlice.
void joinFiles(const Location& location, Contents& contents)
{
    static const RE2 numbered(R"(consolidated\.(\d\d)\.pth)");
    const Folder& folder = *location.folder;
    const Node* query = contents.tree.child(queryKey);
    int number = 0;
    if (!isPlainTensorFile(contents) || !RE2::FullMatch(location.file, numbered, &number) || !query || !query->tensor ||
        query->tensor->shape().size() != 2 || query->tensor->count() == 0) {
        return;
    }
    const int64_t rows = query->tensor->shape()[0];
    const int64_t width = query->tensor->shape()[1];
    const int64_t declared = declaredQueryRows(folder);
    const int64_t wholeRows = declared > 0 ? declared : width;
    const int64_t count = wholeRows / rows;
    if (count < 2 || wholeRows % rows != 0 || number >= count || folder.hasFile(fileOfRank(count))) {
        return;
    }
    std::vector<StateDict> ranks;
    std::vector<SourcePtr> files;
    while (std::ssize(ranks) < count) {
        if (!folder.hasFile(fileOfRank(ranks.size()))) {
            return;
        }
        const Contents rank = readTensorFile(files.emplace_back(folder.open(fileOfRank(ranks.size()))));
        ranks.emplace_back().add(rank.tree);
        if (!isTwinOf(ranks[0], ranks.back())) {
            return;
        }
    }
    StateDict state = ranks[0];
    state.transform([&](const std::string& key, const Tensor& /*first*/) {
        std::vector<Tensor> pieces;
        std::ranges::transform(ranks, std::back_inserter(pieces),
                               [&key](const StateDict& rank) { return rank.find(key); });
        return joined(key, pieces, width);
    });
    contents.tree = state.toNode({});
    contents.files = std::move(files);
    contents.format = fmt::format("Meta's model-parallel files, {} ranks", count);
    contents.formatId = formatId;
}

} // namespace
} // namespace meta

Format metaFormat()
{
    return {
        .id = meta::formatId,
        .name = "Meta's model-parallel files",
        .review = meta::joinFiles,
        .fileIn =
            [](const Folder& folder) {
                const bool isSet = folder.hasFile(meta::fileOfRank(0)) && folder.hasFile(meta::fileOfRank(1));
                return isSet ? std::optional(meta::fileOfRank(0)) : std::nullopt;
            },
    };
}

} // namespace ckptscope
