#include "core/formats/megatron/torch_dist.h"

#include "core/formats/dcp/index.h"
#include "core/formats/megatron/settings.h"
#include "core/formats/ranks/state_dict.h"
#include "core/io/limits.h"
#include "core/tensor/fold.h"
#include "core/tensor/masters.h"
#include "core/tensor/transforms.h"
#include "core/tensor/undecoded.h"
#include "core/text/json.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::megatron {
namespace {

constexpr const char* descriptionName = "metadata.json";
constexpr int64_t maxBlocks = 1'000'000;
constexpr int64_t maxEmptyParts = 256;

/// Megatron 0.12's distributed optimizer stores a master as a grid of blocks, each flattened. A plain reshape would
/// be wrong for row-parallel weights.
Tensor fromBlocks(const Tensor& blocks, const Shape& shape)
{
    const Shape grid(blocks->shape().begin(), blocks->shape().end() - 1);
    Shape block = shape;
    for (size_t dim = 0; dim < shape.size(); ++dim) {
        block[dim] = grid[dim] == 0 ? 0 : shape[dim] / grid[dim];
    }
    if (blocks->count() != elementCount(shape) || elementCount(block) != blocks->shape().back() ||
        elementCount(grid) > maxBlocks) {
        return absentTensor(DType::F32, shape, Presence::Unreadable, "the blocks of its master weights do not fit it");
    }
    std::vector<Piece> pieces;
    for (int64_t number = 0; number < elementCount(grid); ++number) {
        const Box row = boxesOfRange(blocks->shape(), number * elementCount(block), elementCount(block)).front();
        Shape start(shape.size());
        std::ranges::transform(block, row.start, start.begin(), std::multiplies());
        pieces.push_back({start, reshaped(boxOf(blocks, row), block)});
    }
    return assembled(blocks->dtype(), shape, std::move(pieces));
}

/// Where the number of a stacked axis is left out of a name. Nothing else records the stacking.
std::vector<size_t> stackedPlaces(const std::string& name)
{
    std::vector<size_t> places;
    const auto parts = split(name, '.');
    for (size_t i = 0; i + 1 < parts.size(); ++i) {
        const bool stacks = parts[i] == "layers" || (i > 0 && parts[i] == "experts" && parts[i - 1] == "experts");
        if (stacks && !parseNatural(parts[i + 1])) {
            places.push_back(parts[i + 1].data() - name.data());
        }
    }
    return places;
}

void unstack(const std::string& name, const Tensor& weight, const Tensor& master, StateDict& state)
{
    const std::vector<size_t> places = stackedPlaces(name);
    if (places.empty()) {
        state.set(name, master ? asMaster(master, weight) : weight);
        return;
    }
    for (int64_t index = 0; index < weight->shape()[0]; ++index) {
        unstack(std::string(name).insert(places[0], std::to_string(index) + "."), selected(weight, index),
                master ? selected(master, index) : nullptr, state);
    }
}

bool canUnstack(const dcp::Entry& entry)
{
    const size_t axes = stackedPlaces(entry.name).size();
    const Shape& shape = entry.node.tensor->shape();
    if (axes > shape.size()) {
        return false;
    }
    // Each layer has chunks of its own, so a short index cannot make many keys. An empty tensor has none.
    const std::span stacked = std::span(shape).first(axes);
    return elementCount(stacked) <=
               (entry.node.tensor->count() == 0 ? maxEmptyParts : std::max<int64_t>(std::ssize(entry.chunks), 1)) &&
           std::ranges::all_of(stacked, [](int64_t size) { return size <= limits::stackedParts; }) &&
           std::ranges::all_of(entry.chunks, [axes](const Shape& chunk) {
               return axes <= chunk.size() && elementCount(std::span(chunk).first(axes)) == 1;
           });
}

} // namespace

bool isDistributedFolder(const Folder& folder)
{
    if (!folder.hasFile(descriptionName)) {
        return false;
    }
    // One that was cut short counts too, or the folder would open as plain DCP, with its layers still stacked.
    const std::string head = folder.open(descriptionName)->head(4096);
    return contains(head, "\"sharded_backend\"") ||
           (std::string_view("{\"sharded_backend\"").starts_with(head) && folder.hasFile(".metadata"));
}

Contents readDistributed(const FolderPtr& folder, bool useMasters)
{
    const SourcePtr description = folder->open(descriptionName);
    if (const Json backend = member(readJson(*description), "sharded_backend"); backend != "torch_dist") {
        throw Error(ErrorKind::Unsupported, description->name(),
                    fmt::format("Megatron's {} format is not read", inlineJson(backend)),
                    "Save it again with --ckpt-format torch_dist");
    }
    dcp::Index index = dcp::readIndex(folder);
    Contents contents = std::move(index.contents);
    contents.format = "Megatron torch_dist";
    contents.weightsRoot = "model";
    contents.tree = dictNode();
    contents.files.push_back(description);
    addSideFile(*folder, "common.pt", contents); // `args` and the like; from Megatron 0.19 they are an item instead

    static const RE2 optimizerName(R"((?:chained_\d+\.)*optimizer\.(?:state\.(?:fp32_)?param\.(.*)|.*))");
    Node optimizer = dictNode("optimizer");
    optimizer.children = {dictNode("state"), dictNode("param_groups")};
    std::unordered_map<std::string, Tensor> masters;
    std::vector<const dcp::Entry*> weights;
    StateDict state;
    for (dcp::Entry& entry : index.entries) {
        entry.node.name = entry.name;
        if (std::string owner; RE2::FullMatch(entry.name, optimizerName, &owner)) {
            if (!owner.empty() && entry.node.tensor && isFloat(entry.node.tensor->dtype())) {
                masters[owner] = entry.node.tensor;
            }
            optimizer.children[0].children.push_back(entry.node);
        } else if (entry.node.tensor && !contains(entry.name, "_extra_state")) {
            weights.push_back(&entry);
        } else if (const std::string key = entry.name.substr(0, entry.name.find("/shard_"));
                   namesWeightOrBias(key) && !contains(key, "_extra_state")) {
            state.set(key, undecodedTensor(entry.node));
        } else if (!contains(entry.name, "_extra_state")) {
            contents.tree.children.push_back(entry.node);
        }
    }

    std::vector<std::string> widened;
    for (const dcp::Entry* entry : weights) {
        const Tensor& weight = entry->node.tensor;
        const bool isNarrow = originOf(*weight) == Origin::Widened;
        Tensor master = useMasters && isNarrow && weight->count() > 0 ? masters[entry->name] : nullptr;
        if (master && master->shape().size() == weight->shape().size() + 1) {
            master = fromBlocks(master, weight->shape());
        }
        if (isNarrow && !master) {
            widened.push_back(entry->name);
        }
        if (master && master->shape() != weight->shape()) {
            state.set(entry->name, unreadableLike(*weight, "its master weights have another shape"));
            contents.hasOnlySoundCopies = true;
        } else if (canUnstack(*entry)) {
            unstack(entry->name, weight, master, state);
        } else {
            state.set(
                entry->name,
                unreadableLike(*weight, "its name says that layers or experts are stacked, but its chunks do not"));
        }
    }
    // Under Muon, the matrices' masters may have names while the others' do not.
    const auto isBucket = [](const Node& node) { return contains(node.name, "optimizer.distributed."); };
    const std::vector<Node>& saved = optimizer.children[0].children;
    if (useMasters && !widened.empty() && std::ranges::any_of(saved, isBucket)) {
        contents.warnings.push_back(
            "The optimizer's fp32 master weights lie in flat buckets without names, so they are "
            "not used, and these 16-bit weights are widened: " +
            listSome(foldedNames(widened), 3));
    } else if (useMasters && !widened.empty() && !saved.empty()) {
        contents.warnings.push_back("The optimizer has no fp32 master weights under these names, so the 16-bit weights "
                                    "are widened: " +
                                    listSome(foldedNames(widened), 3));
    }
    contents.tree.children.push_back(state.toNode("model"));
    contents.tree.children.push_back(std::move(optimizer));
    return heedingSettings(std::move(contents), *folder);
}

} // namespace ckptscope::megatron
