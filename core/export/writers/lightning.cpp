#include "core/export/writers/lightning.h"

#include "core/text/strings.h"
#include "core/text/wording.h"

#include <algorithm>

namespace ckptscope {
namespace {

using Kind = Node::Kind;

constexpr const char* versionKey = "pytorch-lightning_version";

/// The value as plain data, or nothing. A dict loses only its own entries that are not plain.
std::optional<Node> plain(const Node& node, const std::string& path, std::vector<std::string>& lost)
{
    if (node.is(Kind::Object) && node.text.starts_with("omegaconf.")) {
        const Node* inner = node.child("_content") ? node.child("_content") : node.child("_val");
        // An interpolation such as ${model.dim} would arrive as that text instead of its value.
        auto value = inner && !contains(inner->text, "${") ? plain(*inner, path, lost) : std::nullopt;
        if (value) {
            value->name = node.name;
            value->nameKind = node.nameKind;
        }
        return value;
    }
    if (node.kind >= Kind::None && node.kind <= Kind::String) {
        return node;
    }
    const bool isList = node.is(Kind::List) && node.text != "set";
    if (!isList && !node.is(Kind::Dict) && node.text != "argparse.Namespace") {
        return std::nullopt;
    }
    Node result{
        .name = node.name, .kind = isList ? Kind::List : Kind::Dict, .text = node.text, .nameKind = node.nameKind};
    for (const Node& child : node.children) {
        const bool plainName = child.nameKind >= Kind::None && child.nameKind <= Kind::String;
        if (auto value = plainName ? plain(child, joinPath(path, child.name), lost) : std::nullopt) {
            result.children.push_back(std::move(*value));
        } else if (isList) {
            return std::nullopt;
        } else {
            lost.push_back(joinPath(path, child.name));
        }
    }
    return result;
}

} // namespace

std::vector<Node> lightningEntries(const Checkpoint& source, std::vector<std::string>& warnings)
{
    std::vector<Node> entries;
    std::vector<std::string> lost;
    const auto carry = [&](const char* name, std::initializer_list<const char*> otherNames = {}) {
        const Node* found = source.contents().tree.child(name);
        for (const char* other : otherNames) {
            found = found ? found : source.contents().tree.child(other);
        }
        if (auto value = found ? plain(loaded(*found), name, lost) : std::nullopt) {
            value->name = name;
            entries.push_back(std::move(*value));
        } else if (found) {
            lost.emplace_back(name);
        }
    };
    carry("epoch");
    carry("global_step", {"global_steps", "iteration", "step"});
    for (const char* name :
         {versionKey, "hparams_name", "hyper_parameters", "datamodule_hparams_name", "datamodule_hyper_parameters"}) {
        carry(name);
    }
    // Lightning refuses a checkpoint without a version. From this one on it changes nothing on loading.
    if (std::ranges::count(entries, versionKey, &Node::name) == 0) {
        entries.push_back({versionKey, Kind::String, "2.0.0"});
    }
    if (!lost.empty()) {
        warnings.push_back("Left out because they are not plain data, so pass them to load_from_checkpoint: " +
                           listSome(lost, 10));
    }
    return entries;
}

} // namespace ckptscope
