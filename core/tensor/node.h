#pragma once

#include "core/tensor/key_path.h"
#include "core/tensor/recipe.h"

#include <functional>

namespace ckptscope {

/// One value of a checkpoint, with all below it.
struct Node {
    enum class Kind : uint8_t {
        Dict,
        List,
        Module, ///< a pickled or TorchScript module, with its state dict as children
        Object, ///< of a class that we do not know, with its attributes as children
        Tensor,
        None,
        Bool,
        Int,
        Float,
        String,
        Array, ///< of numpy
        Other, ///< bytes, a class, a reference to an enclosing value
    };

    /// The key in its parent, which may itself hold dots.
    std::string name{};
    Kind kind = Kind::None;
    /// A leaf's value as text, or the class of an Object or Module; "tuple" or "set" for such a List.
    std::string text{};
    Tensor tensor{};
    std::vector<Node> children{};
    /// What the key was before it became text.
    Kind nameKind = Kind::String;
    /// Set for a value that lies in a file which opening does not read. See loaded().
    std::shared_ptr<const std::function<Node()>> load{};

    bool is(Kind other) const { return kind == other; }
    /// Whether tensors directly inside it count as weights.
    bool isContainer() const { return is(Kind::Dict) || is(Kind::List) || is(Kind::Module); }
    const Node* child(std::string_view childName) const;
};

Node dictNode(std::string name = {});
Node tensorNode(std::string name, Tensor tensor);
Node deferredNode(std::function<Node()> load);
/// A copy with every deferred value read. One that cannot be read says why instead.
Node loaded(const Node& node);

/// Follows a dotted path, in which names may hold dots. The empty path is `top` itself.
const Node* findNode(const Node& top, std::string_view path);
} // namespace ckptscope
