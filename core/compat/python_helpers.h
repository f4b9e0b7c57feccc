#pragma once

#include <array>
#include <string_view>

/// The functions that the first release's generated Python could call. Today, torchCodeOf gives each with its call.
namespace ckptscope::python {

struct Helper {
    std::string_view call;
    std::string_view definition;
};

constexpr auto helpers = std::to_array<Helper>({
    {"scope(", R"(def scope(src, old, new):
    """Every tensor whose key starts with `old`, with `new` in its place."""
    return {new + key[len(old) :]: tensor for key, tensor in src.items() if key.startswith(old)}
)"},
    {"cut_groups(", R"(def cut_groups(tensor, dim, start, length, groups):
    return torch.cat([group.narrow(dim, start, length) for group in tensor.chunk(groups, dim)], dim)
)"},
    {"cat_groups(", R"(def cat_groups(parts, dim, groups):
    return torch.cat([part.chunk(groups, dim)[group] for group in range(groups) for part in parts], dim)
)"},
    {"swap_halves(", R"(def swap_halves(tensor, dim):
    return torch.cat(tensor.chunk(2, dim)[::-1], dim)
)"},
    {"rope_to_halves(", R"(def rope_to_halves(tensor, dim, heads):
    """Within each head, x0 y0 x1 y1 becomes x0 x1 y0 y1."""
    return tensor.unflatten(dim, (heads, -1, 2)).transpose(dim + 1, dim + 2).reshape(tensor.shape)
)"},
    {"rope_to_pairs(", R"(def rope_to_pairs(tensor, dim, heads):
    """Within each head, x0 x1 y0 y1 becomes x0 y0 x1 y1."""
    return tensor.unflatten(dim, (heads, 2, -1)).transpose(dim + 1, dim + 2).reshape(tensor.shape)
)"},
    {"pad(", R"(def pad(tensor, dim, size, fill):
    """`fill` is "zeros", "mean", or a tensor of the new shape."""
    rows = tensor.shape[dim]
    shape = [size - rows if each == dim else length for each, length in enumerate(tensor.shape)]
    if torch.is_tensor(fill):
        return torch.cat([tensor, fill.narrow(dim, rows, size - rows)], dim)
    row = tensor.double().mean(dim, keepdim=True).to(tensor.dtype) if fill == "mean" else tensor.new_zeros(())
    return torch.cat([tensor, row.expand(shape)], dim)
)"},
    {"add_lora(", R"(def add_lora(weight, a, b, scale, transposed=False):
    delta = b.double().flatten(1) @ a.double().flatten(1)
    merged = weight.double() + scale * (delta.T if transposed else delta).reshape(weight.shape)
    return merged if weight.dtype == torch.float64 else merged.float()
)"},
    {"dequantize(", R"(def dequantize(weight, scales, block):
    scales = scales.double().reshape([-(-length // size) for length, size in zip(weight.shape, block)])
    for dim, size in enumerate(block):
        if scales.shape[dim] > 1:
            scales = scales.repeat_interleave(size, dim).narrow(dim, 0, weight.shape[dim])
    return (weight.double() * scales).float()
)"},
});

} // namespace ckptscope::python
