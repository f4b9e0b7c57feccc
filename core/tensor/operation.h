#pragma once

#include "core/tensor/recipe.h"

#include <functional>
#include <variant>

namespace ckptscope {

/// What new rows hold.
enum class Padding { Zeros, Mean, Model };

/// An operation as PyTorch has it, for generated Python.
struct TorchCode {
    /// $0, $1 and $2 stand for the inputs, $* for a list of them all, and $# for `index`.
    std::string expression{};
    /// Of the function that the expression calls, unless that is PyTorch's own.
    std::string_view definition{};
    /// A number that may differ between lines which become one loop.
    int64_t index = 0;

    auto operator<=>(const TorchCode&) const = default;
};

/// What a rule does to tensors, with every size settled. Dimensions count from the front.
namespace op {

/// A range of a dimension. With groups, the dimension is that many equal stretches, and the range is of each.
struct Cut {
    size_t dim = 0;
    int64_t start = 0;
    int64_t length = 0;
    int64_t groups = 1;
    auto operator<=>(const Cut&) const = default;
};

struct Select {
    size_t dim = 0;
    int64_t index = 0;
    auto operator<=>(const Select&) const = default;
};

/// With groups, it takes a stretch of each input in turn, and so undoes the Cuts.
struct Concat {
    size_t dim = 0;
    int64_t groups = 1;
    auto operator<=>(const Concat&) const = default;
};

struct Stack {
    size_t dim = 0;
    auto operator<=>(const Stack&) const = default;
};

struct Permute {
    Shape order;
    auto operator<=>(const Permute&) const = default;
};

struct Reshape {
    Shape shape;
    auto operator<=>(const Reshape&) const = default;
};

struct SwapHalves {
    size_t dim = 0;
    auto operator<=>(const SwapHalves&) const = default;
};

/// Within each head, from rotary pairs (x0 y0 x1 y1) to halves (x0 x1 y0 y1), or back.
struct RopePermute {
    size_t dim = 0;
    int64_t heads = 1;
    bool toHalves = true;
    auto operator<=>(const RopePermute&) const = default;
};

/// For the model's values, its tensor is the second input.
struct Pad {
    size_t dim = 0;
    int64_t size = 0;
    Padding padding = Padding::Zeros;
    auto operator<=>(const Pad&) const = default;
};

/// Of a weight, A and B: the weight plus `scale * B @ A`. Kernel dimensions count as columns.
struct AddLora {
    double scale = 1;
    bool transposed = false;
    auto operator<=>(const AddLora&) const = default;
};

/// Of a weight and its scales, whose missing last dimensions count as 1. Scales of u8 are powers of two.
struct Scale {
    Shape block;
    auto operator<=>(const Scale&) const = default;
};

/// Any further operation, which brings its own arithmetic. It derives from a released one, so that a visitor which
/// knows only those still compiles. Its `shape` is that of the result.
struct Custom : Reshape {
    /// Also tells one from another, so it must show every number that `perform` depends on.
    TorchCode code{};
    std::function<Tensor(const std::vector<Tensor>& inputs)> perform{};
    /// The JSON of the rule that undoes it, without a pattern. Empty if information is lost.
    std::string inverse{};
    /// Otherwise it computes new ones, which may be rounded.
    bool onlyMovesValues = false;
    /// Set where it only makes a weight whole, with each value in its place: "GPTQ 4-bit", "DoRA".
    std::string scheme{};

    bool operator==(const Custom& other) const { return code == other.code; }
    auto operator<=>(const Custom& other) const { return code <=> other.code; }
};

} // namespace op

using Operation = std::variant<op::Cut, op::Select, op::Concat, op::Stack, op::Permute, op::Reshape, op::SwapHalves,
                               op::RopePermute, op::Pad, op::AddLora, op::Scale, op::Custom>;

/// Reads no values. Throws an Error that says why the inputs do not suit the operation.
Tensor perform(const Operation& operation, const std::vector<Tensor>& inputs);
TorchCode torchCodeOf(const Operation& operation);
/// What it makes a weight whole from: "float8", "LoRA". Empty for any other operation.
std::string_view schemeOf(const Operation& operation);

/// A dimension as PyTorch takes it, where -1 is the last. Throws an Error if there is no such.
size_t dimensionOf(int64_t dim, size_t rank);

/// Throws an Error unless it is a float of 16 bits or more.
void requireWideFloat(const Recipe& tensor);
/// "(3,)", for a TorchCode.
std::string pythonTuple(const Shape& values);

/// The error of an operation that does not suit its inputs.
[[noreturn]] void unfit(std::string why);

} // namespace ckptscope
