#pragma once

#include "core/formats/torch/torch_file.h"
#include "core/io/error.h"

#include <unordered_map>

namespace ckptscope {

/// A flat, ordered state dict that a reader is putting together.
class StateDict {
public:
    /// Adds all below a node by dotted path. A key that is already there stays as it is.
    void add(const Node& node, const std::string& prefix = {});
    /// Replaces or appends.
    void set(const std::string& key, Tensor tensor);
    /// Null if there is no such tensor.
    Tensor find(const std::string& key) const;

    /// Without extra state.
    std::vector<NamedTensor> weights() const;
    /// Replaces each weight with what `change` makes of it.
    void transform(const std::function<Tensor(const std::string&, const Tensor&)>& change);
    /// Keeps every name and shape for browsing, but no values.
    void makeUnreadable(const std::string& reason);

    /// `rename` gives each key's final name, or nothing to leave it out.
    Node toNode(std::string name,
                const std::function<std::optional<std::string>(const std::string&)>& rename = {}) const;

private:
    std::vector<Node> m_entries;
    std::unordered_map<std::string, size_t> m_places;
};

Tensor unreadableLike(const Recipe& tensor, std::string reason);
/// For a reason: "x.pt is absent", or the file's name and what is wrong with it.
std::string faultOf(const std::string& name, const Error& error);

/// The entries of a file's top-level dict, except those that `skip` names.
Node metadataOf(TorchFile& file, const std::function<bool(std::string_view)>& skip);

/// Adds the entries of a torch.save file that lies beside the weights, if it is there. A bad one is only a warning.
void addSideFile(const Folder& folder, const std::string& name, Contents& contents);

} // namespace ckptscope
