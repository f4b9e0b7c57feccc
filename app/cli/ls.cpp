#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/remap/report.h"
#include "core/tensor/fold.h"
#include "core/tensor/key_tree.h"
#include "core/tensor/masters.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <unordered_map>

namespace ckptscope::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::string remarkOn(const Recipe& tensor)
{
    switch (tensor.presence()) {
    case Presence::Unreadable: return "unreadable: " + tensor.reason();
    case Presence::NotSaved: return "not saved here: " + tensor.reason();
    default: {
        const auto notes = provenanceOf(tensor).notes;
        return listSome(std::vector(notes.begin(), notes.end()));
    }
    }
}

std::vector<std::string> tensorRow(std::string label, const Recipe& tensor, int64_t copies = 1)
{
    return {std::move(label), shapeText(tensor.shape()), shortName(tensor.dtype()), shortCount(tensor.count() * copies),
            remarkOn(tensor)};
}

/// The weights as an indented tree, with numbered siblings of the same structure on one line.
class FoldedTree {
public:
    explicit FoldedTree(const Checkpoint& checkpoint)
        : m_weights(checkpoint.weights()), m_tree(m_weights), m_structure(m_tree.rows().size())
    {
        std::unordered_map<std::string, size_t> known;
        for (size_t row = m_structure.size(); row-- > 0;) {
            const KeyTree::Row& each = m_tree.rows()[row];
            std::string description = each.isKey() ? typeText(*tensorOf(each)) + remarkOn(*tensorOf(each)) : "";
            for (const int child : each.children) {
                description +=
                    fmt::format("{}:{}{},", m_structure[child], m_tree[child].label.size(), m_tree[child].label);
            }
            m_structure[row] = known.emplace(std::move(description), known.size()).first->second;
        }
        addChildren(KeyTree::top, "", 1);
    }

    const Table& table() const { return m_table; }

private:
    const Tensor& tensorOf(const KeyTree::Row& row) const { return m_weights[row.weight].tensor; }

    std::vector<Fold> foldedChildren(int parent) const
    {
        std::vector<Fold> children;
        for (const int child : m_tree[parent].children) {
            children.push_back({m_tree[child].label, std::to_string(m_structure[child]), {static_cast<size_t>(child)}});
        }
        return foldKeys(std::move(children));
    }

    void addChildren(int parent, const std::string& indent, int64_t copies)
    {
        for (const Fold& fold : foldedChildren(parent)) {
            addFold(fold, indent, "", copies);
        }
    }

    void addFold(const Fold& fold, const std::string& indent, const std::string& scope, int64_t copies)
    {
        const auto first = static_cast<int>(fold.members.front());
        const std::string label = joinPath(scope, fold.name);
        copies *= std::ssize(fold.members);
        if (m_tree[first].isKey()) {
            m_table.push_back(tensorRow(indent + label, *tensorOf(m_tree[first]), copies));
        } else if (const auto children = foldedChildren(first); children.size() == 1) {
            addFold(children.front(), indent, label, copies);
        } else {
            m_table.push_back({indent + label, "", "", shortCount(m_tree[first].parameters * copies)});
            addChildren(first, indent + "  ", copies);
        }
    }

    const std::vector<NamedTensor>& m_weights;
    KeyTree m_tree;
    /// Rows with equal numbers have equal subtrees.
    std::vector<size_t> m_structure;
    Table m_table;
};

/// Everything but the weights, which are listed apart.
void printOthers(const Node& node, const std::string& path, const std::string& root, const std::string& indent)
{
    constexpr size_t mostItems = 12;
    constexpr size_t longestText = 200;
    for (size_t i = 0; i < node.children.size(); ++i) {
        const Node& child = node.children[i];
        const std::string childPath = joinPath(path, child.name);
        const std::string label = indent + child.name;
        if (node.is(Node::Kind::List) && i == mostItems) {
            printLine(fmt::format("{}... {} more", indent, node.children.size() - i));
            break;
        }
        if (childPath == root) {
            printLine(label + "  (the weights)");
        } else if (child.is(Node::Kind::Tensor)) {
            if (!path.empty() || !root.empty() || isExtraState(child.name)) {
                const std::string remark = remarkOn(*child.tensor);
                printLine(
                    fmt::format("{}  {}{}{}", label, typeText(*child.tensor), remark.empty() ? "" : "  ", remark));
            }
        } else if (child.isContainer() || child.is(Node::Kind::Object)) {
            printLine(label + (child.text.empty() ? "" : "  <" + child.text + ">") +
                      (child.children.empty() ? "  (empty)" : ""));
            printOthers(child, childPath, root, indent + "  ");
        } else {
            printLine(label + " = " + child.text.substr(0, longestText) +
                      (child.text.size() > longestText ? "..." : ""));
        }
    }
}

Json tensorJson(const std::string& key, const Recipe& tensor)
{
    Json json{{"key", key}, {"dtype", infoOf(tensor.dtype()).name}, {"shape", tensor.shape()}};
    if (tensor.presence() >= Presence::NotSaved) {
        json[tensor.presence() == Presence::NotSaved ? "not_saved" : "unreadable"] = tensor.reason();
    } else if (tensor.presence() == Presence::Stored) {
        json["origin"] = originName(originOf(tensor));
        json["files"] = provenanceOf(tensor).files;
    }
    return json;
}

void addLeaves(const Node& node, const std::string& path, Json& leaves)
{
    if (node.is(Node::Kind::Tensor)) {
        leaves.push_back(tensorJson(path, *node.tensor));
    } else if (node.is(Node::Kind::Object) || node.is(Node::Kind::Module)) {
        leaves.push_back({{"key", path}, {"class", node.text}});
    } else if (!node.isContainer()) {
        leaves.push_back({{"key", path}, {"value", node.text}});
    }
    for (const Node& child : node.children) {
        addLeaves(child, joinPath(path, child.name), leaves);
    }
}

Json lsJson(const Checkpoint& checkpoint, bool all)
{
    Json tensors = Json::array();
    for (const auto& [key, tensor] : checkpoint.weights()) {
        tensors.push_back(tensorJson(key, *tensor));
    }
    Json json = headingJson(checkpoint);
    json["ties"] = checkpoint.ties();
    json["tensors"] = std::move(tensors);
    if (all) {
        addLeaves(loaded(checkpoint.contents().tree), {}, json["all"] = Json::array());
    }
    return json;
}

void printNotes(const CheckpointPtr& checkpoint)
{
    std::vector<std::string> steps;
    std::ranges::transform(checkpoint->contents().steps.all, std::back_inserter(steps), &Step::name);
    if (steps.size() > 1) {
        printLine("  --step takes: " + listSome(steps, steps.size()));
    }
    for (const auto& group : checkpoint->ties()) {
        printLine("tied: " + listSome(group));
    }
    for (const std::string& note : notesOn(Plan{checkpoint})) {
        printLine("note: " + note);
    }
}

} // namespace

int runLs(const LsArguments& arguments)
{
    const CheckpointPtr checkpoint = arguments.checkpoint.open();
    if (arguments.json) {
        printJson(lsJson(*checkpoint, arguments.all), 2);
        return exitDone;
    }
    printHeading("", *checkpoint, "--root");
    printNotes(checkpoint);
    printLine();
    if (arguments.flat) {
        Table table;
        for (const auto& [key, tensor] : checkpoint->weights()) {
            table.push_back(tensorRow(key, *tensor));
        }
        printTable(table, {1, 3});
    } else {
        printTable(FoldedTree(*checkpoint).table(), {1, 3});
    }
    if (arguments.all) {
        printLine();
        printLine("Everything else in the checkpoint:");
        printOthers(loaded(checkpoint->contents().tree), {}, checkpoint->root(), "  ");
    }
    return exitDone;
}

} // namespace ckptscope::cli
