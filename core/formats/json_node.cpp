#include "core/formats/json_node.h"

namespace ckptscope {

Node jsonNode(std::string name, const Json& json)
{
    using Kind = Node::Kind;
    Node node{.name = std::move(name)};
    if (json.is_structured()) {
        node.kind = json.is_object() ? Kind::Dict : Kind::List;
        for (const auto& [key, value] : json.items()) {
            node.children.push_back(jsonNode(key, value));
        }
    } else if (json.is_string()) {
        node.kind = Kind::String;
        node.text = json.get<std::string>();
    } else if (json.is_number()) {
        node.kind = json.is_number_float() ? Kind::Float : Kind::Int;
        node.text = inlineJson(json);
    } else {
        node.kind = json.is_null() ? Kind::None : Kind::Bool;
        node.text = json.is_null() ? "None" : json.get<bool>() ? "True" : "False";
    }
    return node;
}

Node jsonFileNode(const Folder& folder, const std::string& name)
{
    Node file = deferredNode([&] { return jsonNode({}, readJson(*folder.open(name))); });
    file.name = name;
    return loaded(file);
}

} // namespace ckptscope
