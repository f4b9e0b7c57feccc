#include "core/formats/metadata.h"

#include "core/formats/json_node.h"
#include "core/io/error.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <algorithm>

namespace ckptscope {
namespace {

/// Nothing for a node that holds only weights.
std::optional<Node> withoutWeights(const Node& node, const Node* root, bool isWeight)
{
    isWeight = &node == root || (isWeight && !node.is(Node::Kind::Object) && !isExtraState(node.name));
    if (node.children.empty()) {
        return isWeight && node.tensor ? std::nullopt : std::optional(loaded(node));
    }
    Node rest{node.name, node.kind, node.text};
    for (const Node& child : node.children) {
        if (auto kept = withoutWeights(child, root, isWeight)) {
            rest.children.push_back(std::move(*kept));
        }
    }
    return rest.children.empty() ? std::nullopt : std::optional(std::move(rest));
}

} // namespace

Node loadMetadata(const Checkpoint& checkpoint)
{
    const Contents& contents = checkpoint.contents();
    Node metadata =
        withoutWeights(contents.tree, findNode(contents.tree, checkpoint.root()), false).value_or(dictNode());
    for (const char* name : {"config.json", "adapter_config.json", "generation_config.json", "trainer_state.json"}) {
        if (contents.folder && contents.folder->hasFile(name)) {
            metadata.children.push_back(jsonFileNode(*contents.folder, name));
        }
    }
    return metadata;
}

std::vector<FileSummary> summariseFiles(const Checkpoint& checkpoint)
{
    std::map<std::string, int64_t> weights;
    for (const NamedTensor& weight : checkpoint.weights()) {
        for (const std::string& file : provenanceOf(*weight.tensor).files) {
            ++weights[file];
        }
    }
    std::map<std::string, FileSummary, decltype(&naturalLess)> byPath(naturalLess);
    for (const SourcePtr& file : checkpoint.contents().files) {
        FileSummary& summary = byPath[file->name()] = {file->name(), std::nullopt, weights[file->name()]};
        try {
            summary.bytes = file->size();
        } catch (const Error&) {
            summary.bytes.reset();
        }
    }
    std::vector<FileSummary> files;
    std::ranges::transform(byPath, std::back_inserter(files), [](const auto& entry) { return entry.second; });
    return files;
}

} // namespace ckptscope
