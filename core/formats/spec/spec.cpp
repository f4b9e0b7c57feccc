#include "core/formats/spec/spec.h"

#include "core/formats/safetensors/safetensors.h"
#include "core/formats/spec/description.h"
#include "core/io/error.h"
#include "core/text/unicode.h"

#include <fmt/format.h>

#include <unordered_map>
#include <unordered_set>

namespace ckptscope {
namespace {

constexpr std::string_view metadataKey = "__metadata__";
constexpr std::string_view torchPrefix = "torch.";

Error badSpec(const std::string& file, std::string cause)
{
    return {ErrorKind::Damaged, file, std::move(cause),
            R"(A model spec looks like {"head.weight": {"dtype": "F32", "shape": [3, 4]}})"};
}

/// "ties" lists groups of keys. Each key of a group gets the first one's tensor.
void applyTies(const Json& ties, Node& tree, const std::string& file)
{
    std::unordered_map<std::string_view, Node*> byKey;
    for (Node& node : tree.children) {
        byKey.emplace(node.name, &node);
    }
    for (const Json& group : ties) {
        Tensor shared;
        for (const Json& key : group) {
            const auto found = key.is_string() ? byKey.find(key.get_ref<const std::string&>()) : byKey.end();
            if (found == byKey.end()) {
                continue;
            }
            Tensor& tensor = found->second->tensor;
            if (shared && shared->shape() != tensor->shape()) {
                throw badSpec(file, fmt::format("'{}' is tied to a key of another shape", found->first));
            }
            shared = tensor = shared ? shared : tensor;
        }
    }
}

Json ownMetadataOf(const Checkpoint& checkpoint)
{
    Json metadata;
    if (const auto ties = checkpoint.ties(); !ties.empty()) {
        metadata["ties"] = ties;
    }
    if (const std::string config = recordedConfigText(checkpoint.contents()); !config.empty() && isUtf8(config)) {
        metadata["config"] = config;
    }
    return metadata;
}

} // namespace

bool looksLikeSpec(const Json& json)
{
    return json.is_object() && std::ranges::any_of(json, [](const Json& entry) { return entry.contains("shape"); });
}

Contents readSpec(const SourcePtr& source, const Json& json)
{
    Contents contents{.format = std::string(specFormat),
                      .tree = dictNode(),
                      .files = {source},
                      .formatId = std::string(specFormatId)};
    const auto badEntry = [&](const std::string& key, const std::string& cause) {
        const auto place = static_cast<size_t>(std::distance(json.begin(), json.find(key)));
        return badSpec(source->name(), fmt::format("line {}: '{}' {}", lineInJson(*source, {place}), key, cause));
    };
    for (const auto& [key, entry] : json.items()) {
        if (key == metadataKey) {
            continue;
        }
        auto description = parseTensorDescription(entry);
        if (!description) {
            throw badEntry(key, "lacks a dtype, or a shape of whole numbers");
        }
        // PyTorch's names too, so that a few lines of Python can write a spec.
        if (const auto& name = entry["dtype"].get_ref<const std::string&>(); name.starts_with(torchPrefix)) {
            description->dtype = dtypeOfTorchName(name.substr(torchPrefix.size())).value_or(DType::Unknown);
        }
        if (description->dtype == DType::Unknown && entry["dtype"] != infoOf(DType::Unknown).name.data()) {
            throw badEntry(key, "has the unknown dtype " + inlineJson(entry["dtype"]));
        }
        contents.tree.children.push_back(
            tensorNode(key, absentTensor(description->dtype, std::move(description->shape), Presence::NamesOnly,
                                         "a model spec has only names and shapes")));
    }
    if (const Json& metadata = member(json, metadataKey); !metadata.is_null()) {
        applyTies(member(metadata, "ties"), contents.tree, source->name());
        contents.tree.children.push_back(jsonNode(std::string(metadataKey), metadata));
    }
    return contents;
}

std::string specText(const Checkpoint& checkpoint, const Json& metadata)
{
    Json spec = Json::object();
    spec.get_ref<Json::object_t&>().reserve(checkpoint.weights().size() + checkpoint.extraState().size() + 1);
    if (Json described = metadata.is_null() ? ownMetadataOf(checkpoint) : metadata; !described.is_null()) {
        appendMember(spec, std::string(metadataKey), std::move(described));
    }
    std::unordered_set<std::string_view> written{metadataKey};
    const auto add = [&](const std::string& key, const Tensor& tensor) {
        if (!isUtf8(key)) {
            throw Error(ErrorKind::Refused, checkpoint.path(), fmt::format("the key '{}' is not valid UTF-8", key),
                        "Export the checkpoint with a rule that renames it, and make the spec of that");
        }
        if (tensor && !written.insert(key).second) {
            throw Error(ErrorKind::Refused, checkpoint.path(), fmt::format("two entries have the key '{}'", key),
                        Remedy::NarrowRoot);
        }
        if (tensor) {
            appendMember(spec, key, describeTensor(tensor->dtype(), tensor->shape()));
        }
    };
    auto extra = checkpoint.extraState().begin();
    for (size_t position = 0; position <= checkpoint.weights().size(); ++position) {
        for (; extra != checkpoint.extraState().end() && extra->position == position; ++extra) {
            add(extra->key, extra->tensor);
        }
        if (position < checkpoint.weights().size()) {
            add(checkpoint.weights()[position].key, checkpoint.weights()[position].tensor);
        }
    }
    return formatJson(spec, 1);
}

} // namespace ckptscope
