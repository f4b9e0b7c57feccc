#include "core/tensor/node.h"

#include "core/io/error.h"

#include <algorithm>

namespace ckptscope {

const Node* Node::child(std::string_view childName) const
{
    const auto found = std::ranges::find(children, childName, &Node::name);
    return found == children.end() ? nullptr : &*found;
}

Node dictNode(std::string name)
{
    return {.name = std::move(name), .kind = Node::Kind::Dict};
}

Node tensorNode(std::string name, Tensor tensor)
{
    return {.name = std::move(name), .kind = Node::Kind::Tensor, .tensor = std::move(tensor)};
}

Node deferredNode(std::function<Node()> load)
{
    return {.kind = Node::Kind::Other,
            .text = "not read yet",
            .load = std::make_shared<std::function<Node()>>(std::move(load))};
}

Node loaded(const Node& node)
{
    Node result{node.name, node.kind, node.text, node.tensor, {}, node.nameKind};
    std::ranges::transform(node.children, std::back_inserter(result.children), loaded);
    if (node.load) {
        try {
            result = (*node.load)();
            result.name = node.name;
        } catch (const Error& error) {
            result.text = std::string("cannot be read: ") + error.what();
        }
    }
    return result;
}

const Node* findNode(const Node& top, std::string_view path)
{
    if (path.empty()) {
        return &top;
    }
    for (const Node& child : top.children) {
        if (child.name.empty() || !isWithin(path, child.name)) {
            continue;
        }
        if (const Node* found = findNode(child, path.substr(std::min(child.name.size() + 1, path.size())))) {
            return found;
        }
    }
    return nullptr;
}

} // namespace ckptscope
