// The rules that change a tensor under its own name. One that they cannot change is spoiled, as it would still load.

#include "core/io/error.h"
#include "core/remap/apply/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ckptscope::apply {
namespace {

/// Settles what a transform does to one item: nothing, where there is nothing to do.
class Settler {
public:
    Settler(const Item& item, Bench& bench) : m_key(item.key), m_shape(item.tensor->shape()), m_bench(bench) {}

    std::optional<Operation> operator()(const Transpose& transpose) const
    {
        // A pattern for a module also matches its bias.
        if (m_shape.size() < 2) {
            return std::nullopt;
        }
        Shape order = transpose.order;
        if (order.empty()) {
            order.resize(m_shape.size());
            std::iota(order.begin(), order.end(), 0);
            std::swap(order[dim(transpose.dims[0])], order[dim(transpose.dims[1])]);
        }
        if (order.size() != m_shape.size()) {
            unfit(fmt::format("it has {} dimensions, and the order has {}", m_shape.size(), order.size()));
        }
        return op::Permute{order};
    }

    std::optional<Operation> operator()(const Reshape& reshape) const
    {
        Shape shape = reshape.shape ? *reshape.shape : modelShape("shape");
        if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
            *open = 1;
            *open = elementCount(m_shape) / elementCount(shape);
        }
        return shape == m_shape ? std::nullopt : std::optional<Operation>(op::Reshape{shape});
    }

    std::optional<Operation> operator()(const SwapHalves& swap) const { return op::SwapHalves{dim(swap.dim)}; }

    std::optional<Operation> operator()(const RopePermute& rope) const
    {
        const int64_t length = m_shape[dim(rope.dim)];
        const auto known = m_bench.headsAt(m_key);
        if (!rope.heads && !rope.headSize && !known) {
            unfit("no config gives the size of its heads, so the rule must");
        }
        const int64_t headSize = rope.heads ? length / *rope.heads : rope.headSize ? *rope.headSize : known->headSize;
        if (!rope.heads && length % headSize != 0) {
            unfit(fmt::format("{} does not divide into heads of {}", length, headSize));
        }
        // No shape shows a wrong number of heads, so say it where a config can tell.
        if (known && known->headSize != headSize && length % std::max<int64_t>(headSize, 1) == 0) {
            m_bench.report(
                fmt::format("it gives '{}' heads of {}, but the config says {}", m_key, headSize, known->headSize));
        }
        if (known && known->isPartlyRotary) {
            m_bench.report("it permutes whole heads, but the config says that only a part of each rotates");
        }
        return op::RopePermute{dim(rope.dim), rope.heads ? *rope.heads : length / headSize, rope.toHalves};
    }

    std::optional<Operation> operator()(const Resize& resize) const
    {
        const size_t along = dim(resize.dim);
        if (!resize.size && modelShape("size").size() != m_shape.size()) {
            unfit("the model's tensor has another number of dimensions");
        }
        const int64_t size = resize.size ? *resize.size : modelShape("size")[along];
        if (size <= m_shape[along]) {
            return size == m_shape[along] ? std::nullopt : std::optional<Operation>(op::Cut{along, 0, size});
        }
        if (!resize.padding) {
            unfit(fmt::format("it grows from {} to {}, and the rule does not say what fills the new rows",
                              m_shape[along], size));
        }
        if (resize.padding == Padding::Model) {
            modelShape("values");
        }
        return op::Pad{along, size, *resize.padding};
    }

private:
    size_t dim(int64_t given) const { return dimensionOf(given, m_shape.size()); }

    Shape modelShape(std::string_view wanted) const
    {
        const Tensor expected = m_bench.expected(m_key);
        if (!expected) {
            unfit(fmt::format(fmt::runtime(m_bench.modelKeys() ? "the model gives no {} for this name; rename it first"
                                                               : "there is no model to take the {} from"),
                              wanted));
        }
        return expected->shape();
    }

    const std::string& m_key;
    const Shape& m_shape;
    Bench& m_bench;
};

} // namespace

void run(const TransformRule& rule, Bench& bench)
{
    const auto pattern = compilePattern(rule.syntax, rule.keys);
    bool matched = false;
    for (Item& item : bench.items()) {
        if (!pattern->matches(item.key)) {
            continue;
        }
        matched = true;
        try {
            const std::optional<Operation> operation = std::visit(Settler(item, bench), rule.transform);
            const auto* pad = operation ? std::get_if<op::Pad>(&*operation) : nullptr;
            if (pad && pad->padding == Padding::Model) {
                const Item own = outsider(Stage::Kind::Model, item.key, bench.expected(item.key));
                item = bench.derived({&item, &own}, item.key, *operation);
            } else if (operation) {
                item = bench.derived({&item}, item.key, *operation);
            }
        } catch (const Error& error) {
            bench.spoil(item, error.cause());
        }
    }
    if (matched && bench.outcome().hits == 0) {
        bench.report("it changes none of the keys that it matches");
    }
}

} // namespace ckptscope::apply
