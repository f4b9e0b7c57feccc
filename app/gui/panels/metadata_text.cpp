#include "app/gui/panels/metadata_text.h"

#include "core/remap/report.h"
#include "core/tensor/key_path.h"
#include "core/text/wording.h"

#include <unordered_map>

namespace ckptscope::gui {
namespace {

void addDifferences(const Node* first, const Node* second, const std::string& path,
                    std::vector<MetadataDifference>& found)
{
    if (!first || !second || (!path.empty() && (first->children.empty() || second->children.empty()))) {
        const auto textOf = [](const Node* node) { return node ? std::optional(metadataText(*node)) : std::nullopt; };
        if (textOf(first) != textOf(second) || first->text != second->text) {
            found.push_back({path, textOf(first), textOf(second)});
        }
        return;
    }
    std::unordered_map<std::string_view, const Node*> unmatched;
    for (const Node& child : second->children) {
        unmatched.emplace(child.name, &child);
    }
    for (const Node& child : first->children) {
        const auto other = unmatched.extract(child.name);
        addDifferences(&child, other ? other.mapped() : nullptr, joinPath(path, child.name), found);
    }
    for (const Node& child : second->children) {
        if (unmatched.contains(child.name)) {
            addDifferences(nullptr, &child, joinPath(path, child.name), found);
        }
    }
}

} // namespace

std::string metadataText(const Node& node)
{
    constexpr size_t longestValue = 2000;
    if (node.tensor) {
        return typeText(*node.tensor);
    }
    if (!node.isContainer() && !node.is(Node::Kind::Object)) {
        return node.text.substr(0, longestValue);
    }
    constexpr size_t mostInline = 8;
    const auto isScalar = [](const Node& item) { return item.children.empty() && !item.tensor; };
    if (node.is(Node::Kind::List) && node.children.size() <= mostInline &&
        std::ranges::all_of(node.children, isScalar)) {
        std::vector<std::string> items;
        std::ranges::transform(node.children, std::back_inserter(items), metadataText);
        return "[" + listSome(items, mostInline) + "]";
    }
    return counted(std::ssize(node.children), "item") + (node.text.empty() ? "" : ", " + node.text);
}

std::vector<MetadataDifference> differencesBetween(const Node& first, const Node& second)
{
    std::vector<MetadataDifference> found;
    addDifferences(&first, &second, {}, found);
    return found;
}

} // namespace ckptscope::gui
