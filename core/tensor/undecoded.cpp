#include "core/tensor/undecoded.h"

#include "core/tensor/roots.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ckptscope {
namespace {

/// Classes that may hold a tensor and are no weight.
constexpr auto settingsClasses =
    std::to_array<std::string_view>({"argparse.Namespace", "types.SimpleNamespace", "torch._C.Generator"});

bool isOpaque(const Node& value)
{
    return (value.is(Node::Kind::Object) || value.is(Node::Kind::Array) || value.is(Node::Kind::Other)) &&
           !isExtraState(value.name) && !isOptimizerState(value);
}

/// An object's children are its numbered arguments, and then its attributes.
bool isArgument(const Node& child)
{
    return parseNatural(child.name).has_value();
}

/// A trainer or an average keeps its tensors in dicts and modules, where a tensor class has them at hand.
bool wrapsTensors(const Node& value)
{
    return std::ranges::any_of(value.children, [](const Node& child) {
        return child.is(Node::Kind::Tensor) ||
               ((child.is(Node::Kind::List) || child.is(Node::Kind::Object)) && wrapsTensors(child)) ||
               (child.is(Node::Kind::Dict) && isArgument(child) && wrapsTensors(child));
    });
}

} // namespace

bool holdsAnyTensor(const Node& node)
{
    return node.is(Node::Kind::Tensor) || std::ranges::any_of(node.children, holdsAnyTensor);
}

bool namesWeightOrBias(std::string_view key)
{
    return lastSegment(key) == "weight" || lastSegment(key) == "bias";
}

bool isMadeOfTensors(const Node& value)
{
    return value.is(Node::Kind::Object) && std::ranges::any_of(value.children, [](const Node& child) {
               return child.is(Node::Kind::Tensor) && isArgument(child);
           });
}

bool isUndecodedWeight(const Node& value)
{
    if (!isOpaque(value)) {
        return false;
    }
    const bool isDotted = contains(value.name, ".");
    return namesWeightOrBias(value.name) ? isDotted || holdsAnyTensor(value) : isDotted && holdsAnyTensor(value);
}

bool isUndecodedBesideTensors(const Node& value)
{
    if (!isOpaque(value)) {
        return false;
    }
    if (value.load && !namesWeightOrBias(value.name)) {
        Node read = loaded(value);
        read.load = nullptr;
        return read.is(Node::Kind::List) ? contains(value.name, ".") && holdsAnyTensor(read)
                                         : isUndecodedBesideTensors(read);
    }
    return namesWeightOrBias(value.name) || isUndecodedWeight(value) ||
           (value.is(Node::Kind::Array) && contains(value.name, ".")) ||
           ((wrapsTensors(value) || (value.is(Node::Kind::Object) && contains(value.name, "."))) &&
            std::ranges::count(settingsClasses, value.text) == 0);
}

Tensor undecodedTensor(const Node& value)
{
    const Node& read = value.load ? loaded(value) : value;
    std::string reason;
    if (read.is(Node::Kind::Object)) {
        reason = fmt::format("it is made by {}, whose values only its own code can decode", read.text);
    } else if (read.is(Node::Kind::Array)) {
        reason = "it is a numpy array, and beside tensors those are not read as weights; save it as a tensor";
    } else {
        reason = fmt::format("it is not saved as a tensor ({:.200})", read.text);
    }
    return absentTensor(DType::Unknown, {}, Presence::Unreadable, std::move(reason));
}

} // namespace ckptscope
