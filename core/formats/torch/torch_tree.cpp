#include "core/formats/torch/torch_tree.h"

#include "core/formats/torch/pickle_text.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/tensor/undecoded.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

namespace ckptscope {
namespace {

using pickle::Entry;
using pickle::Kind;
using pickle::Object;

/// Longer lists of plain values, such as a loss history, are cut short.
constexpr size_t maxPlainItems = 10'000;

bool isPlain(const Object* object)
{
    return object->kind <= Kind::Bytes;
}

bool isPickledModule(const Object& object)
{
    return object.attribute("_parameters").is(Kind::Dict) && object.attribute("_modules").is(Kind::Dict);
}

Node::Kind leafKind(Kind kind)
{
    switch (kind) {
    case Kind::None: return Node::Kind::None;
    case Kind::Bool: return Node::Kind::Bool;
    case Kind::Int: return Node::Kind::Int;
    case Kind::Float: return Node::Kind::Float;
    case Kind::String: return Node::Kind::String;
    default: return Node::Kind::Other;
    }
}

class Unfolder {
public:
    explicit Unfolder(TorchFile& file) : m_file(file) {}

    Node unfold(std::string name, const Object& object)
    {
        Node node{.name = std::move(name)};
        if (Tensor tensor =
                m_file.arrays.contains(&object) ? m_file.arrays.at(&object) : m_file.tensors.tensorOf(object)) {
            node.kind = Node::Kind::Tensor;
            node.tensor = std::move(tensor);
        } else if (const auto simple = simplifyNumpy(object)) {
            makeLeaf(node, *simple);
            node.kind = node.is(Node::Kind::Other) ? Node::Kind::Array : node.kind;
        } else if (isPlain(&object) || object.is(Kind::Global) || object.is(Kind::Persistent)) {
            makeLeaf(node, object);
        } else if (m_open.contains(&object)) {
            node.kind = Node::Kind::Other;
            node.text = "a reference to a value that contains it";
        } else if (m_withoutTensors.contains(&object) && object.is(Kind::Call) && object.state) {
            // Configs link every node to its parent, so unfolding each reference again would explode.
            node.kind = Node::Kind::Other;
            node.text = fmt::format("{}, shown earlier", object.fullName());
        } else {
            expand(node, object);
        }
        spend(sizeof node + m_pathBytes + node.name.size() + node.text.size());
        return node;
    }

private:
    void spend(size_t bytes)
    {
        const int64_t allowed =
            std::min(limits::treeBytes,
                     limits::treeFloorBytes + limits::treeGrowth * std::min(m_file.graph.bytes, limits::treeBytes));
        m_file.unfoldedBytes += static_cast<int64_t>(bytes);
        if (m_file.unfoldedBytes > allowed) {
            throw overLimit(m_file.source->name(), "its shared references unfold to more than " + shortBytes(allowed));
        }
    }

    static void makeLeaf(Node& node, const Object& object)
    {
        const bool wasSkipped = object.is(Kind::String) && object.integer > 0;
        node.kind = wasSkipped ? Node::Kind::Other : leafKind(object.kind);
        node.text = pickleText(object);
    }

    void expand(Node& node, const Object& object)
    {
        if (std::ssize(m_open) >= limits::nesting) {
            throw overLimit(m_file.source->name(),
                            fmt::format("its values are nested more than {} deep", limits::nesting));
        }
        m_open.insert(&object);
        const size_t outerPathBytes = m_pathBytes;
        m_pathBytes += node.name.size() + 1;
        if (object.is(Kind::Call)) {
            expandInstance(node, object);
        } else if (object.is(Kind::Dict)) {
            node.kind = Node::Kind::Dict;
            addEntries(node, object.entries);
        } else {
            node.kind = Node::Kind::List;
            node.text = object.is(Kind::Tuple) ? "tuple" : object.is(Kind::Set) ? "set" : "";
            addItems(node, object.items);
        }
        m_pathBytes = outerPathBytes;
        m_open.erase(&object);
        if (object.is(Kind::Call) && !holdsAnyTensor(node)) {
            m_withoutTensors.insert(&object);
        }
    }

    void expandInstance(Node& node, const Object& object)
    {
        node.text = object.fullName();
        if (node.text.starts_with("torch.jit._pickle.")) { // type tags around a list or dict
            node = unfold(node.name, object.arg(0));
        } else if (const auto* names = m_file.scriptClasses ? m_file.scriptClasses->stateNames(node.text) : nullptr) {
            expandScriptModule(node, object, *names);
        } else if (isPickledModule(object)) {
            expandModule(node, object);
        } else if (!object.entries.empty()) { // a subclass of dict
            node.kind = Node::Kind::Dict;
            addEntries(node, object.entries);
        } else if (!object.items.empty() || (object.isNew && !object.state && !object.args->items.empty())) {
            node.kind = Node::Kind::List; // a subclass of list, or a named tuple
            addItems(node, object.items.empty() ? object.args->items : object.items);
        } else if (!object.state && (std::ranges::all_of(object.args->items, isPlain) || object.integers())) {
            makeLeaf(node, object); // an enum, a path, a device
        } else {
            node.kind = Node::Kind::Object;
            addItems(node, object.args->items);
            const std::vector<Entry> attributes = object.attributes();
            addEntries(node, attributes);
            if (attributes.empty() && object.state) {
                node.children.push_back(unfold("state", *object.state));
            }
        }
    }

    /// What `state_dict()` would give: parameters, persistent buffers, children.
    void expandModule(Node& node, const Object& module)
    {
        node.kind = Node::Kind::Module;
        const auto& transient = module.attribute("_non_persistent_buffers_set").items;
        for (const std::string_view group : {"_parameters", "_buffers"}) {
            for (const auto& [key, value] : module.attribute(group).entries) {
                const std::string& name = key->text;
                if (std::ranges::none_of(transient, [&name](const Object* each) { return each->text == name; })) {
                    addMember(node, name, *value);
                }
            }
        }
        if (const Object& packed = module.attribute("_packed_params"); !packed.is(Kind::None)) {
            addMember(node, "_packed_params", packed);
        }
        for (const auto& [key, value] : module.attribute("_modules").entries) {
            addMember(node, key->text, *value);
        }
    }

    void expandScriptModule(Node& node, const Object& module, const std::vector<std::string>& stateNames)
    {
        node.kind = Node::Kind::Module;
        if (module.state && !module.state->is(Kind::Dict)) {
            addMember(node, "state", *module.state);
        }
        for (const std::string& name : stateNames) {
            addMember(node, name, module.attribute(name));
        }
        for (const auto& [key, value] : module.attributes()) {
            const std::string_view type = value->is(Kind::Call) ? value->fullName() : "";
            if (type.starts_with("__torch__.torch.classes.") || m_file.scriptClasses->stateNames(type)) {
                addMember(node, key->text, *value);
            }
        }
    }

    /// Quantized modules keep their weights in a form of their own, which must not go missing silently.
    void addMember(Node& module, std::string name, const Object& value)
    {
        Node member = unfold(std::move(name), value);
        if (member.is(Node::Kind::Tensor) || member.is(Node::Kind::Module)) {
            module.children.push_back(std::move(member));
        } else if (holdsAnyTensor(member) || isUndecodedBesideTensors(member)) {
            const std::string reason =
                fmt::format("this module packs its weights itself{}; save the model's state_dict() instead",
                            member.is(Node::Kind::Object) ? ", with " + member.text : "");
            module.children.push_back(
                tensorNode(member.name, absentTensor(DType::Unknown, {}, Presence::Unreadable, reason)));
        }
    }

    void addEntries(Node& node, const std::vector<Entry>& entries)
    {
        for (const auto& [key, value] : entries) {
            node.children.push_back(unfold(pickleText(*key), *value));
            node.children.back().nameKind = leafKind(key->kind);
        }
    }

    void addItems(Node& node, const std::vector<const Object*>& items)
    {
        const bool cut = items.size() > maxPlainItems && std::ranges::all_of(items, isPlain);
        spend(items.size());
        for (size_t i = 0; i < (cut ? maxPlainItems : items.size()); ++i) {
            node.children.push_back(unfold(std::to_string(i), *items[i]));
        }
        if (cut) {
            node.children.push_back({"...", Node::Kind::Other, fmt::format("{} more", items.size() - maxPlainItems)});
        }
    }

    TorchFile& m_file;
    std::unordered_set<const Object*> m_open;
    std::unordered_set<const Object*> m_withoutTensors;
    /// Each key below will repeat the names above it.
    size_t m_pathBytes = 0;
};

} // namespace

Node treeOf(TorchFile& file, const pickle::Object& object)
{
    return Unfolder(file).unfold({}, object);
}

} // namespace ckptscope
