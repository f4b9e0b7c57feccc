#include "core/formats/ranks/state_dict.h"

#include "core/formats/torch/pickle_text.h"
#include "core/formats/torch/torch_tree.h"
#include "core/tensor/undecoded.h"

#include <algorithm>

namespace ckptscope {
namespace {

bool isWeight(const Node& node)
{
    return node.is(Node::Kind::Tensor) && !isExtraState(node.name);
}

} // namespace

void StateDict::add(const Node& node, const std::string& prefix)
{
    for (const Node& child : node.children) {
        const std::string key = joinPath(prefix, child.name);
        if (child.isContainer() && !isExtraState(key)) {
            add(child, key);
        } else if (m_places.emplace(key, m_entries.size()).second) {
            // All that a module's state dict holds is the model's.
            const bool isUndecoded = isUndecodedBesideTensors(child) ||
                                     (child.is(Node::Kind::Object) && !isExtraState(key) && holdsAnyTensor(child));
            m_entries.push_back(isUndecoded ? tensorNode({}, undecodedTensor(child)) : child);
            m_entries.back().name = key;
        }
    }
}

void StateDict::set(const std::string& key, Tensor tensor)
{
    const size_t place = m_places.emplace(key, m_entries.size()).first->second;
    m_entries.resize(std::max(m_entries.size(), place + 1));
    m_entries[place] = tensorNode(key, std::move(tensor));
}

Tensor StateDict::find(const std::string& key) const
{
    const auto found = m_places.find(key);
    return found == m_places.end() ? nullptr : m_entries[found->second].tensor;
}

std::vector<NamedTensor> StateDict::weights() const
{
    std::vector<NamedTensor> weights;
    for (const Node& entry : m_entries) {
        if (isWeight(entry)) {
            weights.push_back({entry.name, entry.tensor});
        }
    }
    return weights;
}

void StateDict::transform(const std::function<Tensor(const std::string&, const Tensor&)>& change)
{
    for (Node& entry : m_entries) {
        if (isWeight(entry)) {
            entry.tensor = change(entry.name, entry.tensor);
        }
    }
}

void StateDict::makeUnreadable(const std::string& reason)
{
    transform([&reason](const std::string&, const Tensor& tensor) { return unreadableLike(*tensor, reason); });
}

Node StateDict::toNode(std::string name,
                       const std::function<std::optional<std::string>(const std::string&)>& rename) const
{
    Node node = dictNode(std::move(name));
    for (const Node& entry : m_entries) {
        if (auto key = rename ? rename(entry.name) : entry.name) {
            node.children.push_back(entry);
            node.children.back().name = std::move(*key);
        }
    }
    return node;
}

Tensor unreadableLike(const Recipe& tensor, std::string reason)
{
    return absentTensor(tensor.dtype(), tensor.shape(), Presence::Unreadable, std::move(reason));
}

std::string faultOf(const std::string& name, const Error& error)
{
    return name + (error.kind() == ErrorKind::NotFound ? " is absent" : ": " + error.cause());
}

Node metadataOf(TorchFile& file, const std::function<bool(std::string_view)>& skip)
{
    Node top = dictNode();
    for (const auto& [key, value] : file.root().entries) {
        if (!skip(key->text)) {
            top.children.push_back(treeOf(file, *value));
            top.children.back().name = pickleText(*key);
        }
    }
    return top;
}

void addSideFile(const Folder& folder, const std::string& name, Contents& contents)
{
    if (!folder.hasFile(name)) {
        return;
    }
    try {
        TorchFile file = readTorchFile(contents.files.emplace_back(folder.open(name)));
        Node entries = metadataOf(file, [&contents](std::string_view key) {
            return key == "model" || key == "optimizer" || contents.tree.child(key);
        });
        std::ranges::move(entries.children, std::back_inserter(contents.tree.children));
    } catch (const Error& error) {
        contents.addFault(faultOf(name, error));
    }
}

} // namespace ckptscope
