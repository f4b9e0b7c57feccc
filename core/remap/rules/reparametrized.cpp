// fold-weight-norm, unfold-weight-norm, fold-spectral-norm and fold-pruning.

#include "core/remap/rules/reparametrized.h"

#include "core/io/error.h"
#include "core/remap/rules/kind.h"
#include "core/tensor/formulas.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ckptscope {
namespace apply {
namespace {

struct Folding {
    std::string keys{};
    std::optional<int64_t> dim{};
};

struct Unfolding {
    std::string keys{};
    /// As PyTorch takes it, where -1 is the norm of the whole tensor.
    int64_t dim = 0;
    bool asParametrization = false;
};

/// The stored weight comes first, and then its companions in the order of their names.
using FoldInputs = std::vector<const Item*>;
using FoldOperation = op::Custom (*)(const Folding&, const FoldInputs&);

std::optional<size_t> dimOfGain(const Shape& gain)
{
    const auto kept = std::ranges::find_if(gain, [](int64_t size) { return size != 1; });
    return kept == gain.end() ? std::nullopt : std::optional<size_t>(kept - gain.begin());
}

constexpr std::string_view normDefinition = R"(def norm(weight, dim):
    return torch.norm_except_dim(weight.double(), 2, dim)
)";

op::Custom weightNormFold(const Folding& /*rule*/, const FoldInputs& parts)
{
    const Shape& shape = parts[0]->tensor->shape();
    const Shape& gain = parts[1]->tensor->shape();
    if (parts.size() != 2 || withoutOnes(gain).size() > 1 || (!gain.empty() && gain.size() != shape.size())) {
        unfit(fmt::format("a gain of {} does not suit a weight of {}", shapeText(gain), shapeText(shape)));
    }
    const auto dim = dimOfGain(gain);
    const auto perform = [dim](const std::vector<Tensor>& inputs) {
        const Tensor norms = normsOf(inputs[0], dim);
        return computed({inputs[0], dim ? inputs[1] : reshaped(inputs[1], norms->shape()), norms},
                        [](const double* x) { return x[0] * x[1] / x[2]; });
    };
    return {{shape},
            {fmt::format("($0.double() * $1 / norm($0, {}))", dim ? static_cast<int64_t>(*dim) : -1), normDefinition},
            perform};
}

op::Custom pruningFold(const Folding& /*rule*/, const FoldInputs& parts)
{
    if (parts.size() != 2 || parts[0]->tensor->shape() != parts[1]->tensor->shape()) {
        unfit("its mask has another shape");
    }
    return {{parts[0]->tensor->shape()}, {"($0 * $1)"}, [](const std::vector<Tensor>& inputs) {
                return computed(inputs, [](const double* x) { return x[0] * x[1]; });
            }};
}

op::Custom spectralNormFold(const Folding& rule, const FoldInputs& parts)
{
    const Recipe& weight = *parts[0]->tensor;
    if (parts.size() != 3 || !parts[1]->key.ends_with("_u") || !parts[2]->key.ends_with("_v")) {
        unfit("it needs the vectors u and v beside it, and nothing else");
    }
    // A transposed convolution takes the norm along dimension 1, which no name shows.
    Shape dims = rule.dim ? Shape{*rule.dim} : weight.shape().size() > 2 ? Shape{0, 1} : Shape{0};
    std::erase_if(dims, [&](int64_t dim) {
        const int64_t rows = weight.shape()[dimensionOf(dim, weight.shape().size())];
        return rows == 0 || parts[1]->tensor->shape() != Shape{rows} ||
               parts[2]->tensor->shape() != Shape{weight.count() / rows};
    });
    if (dims.empty()) {
        unfit(fmt::format("its vectors do not suit a weight of {}", shapeText(weight.shape())));
    }
    const auto perform = [dims](const std::vector<Tensor>& inputs) {
        const size_t rank = inputs[0]->shape().size();
        std::vector<Tensor> matrices;
        for (const int64_t dim : dims) {
            Shape order(rank);
            std::iota(order.begin(), order.end(), 0);
            std::rotate(order.begin(), order.begin() + dim, order.begin() + dim + 1);
            matrices.push_back(permuted(inputs[0], order));
        }
        return computed({inputs[0], singularValue(matrices, inputs[1], inputs[2], rank)},
                        [](const double* x) { return x[0] / x[1]; });
    };
    return {{weight.shape()},
            {fmt::format("fold_spectral_norm($0, $1, $2, dims={})", pythonTuple(dims)),
             R"(def fold_spectral_norm(weight, u, v, dims):
    return weight.double() / max(u.double() @ weight.double().movedim(dim, 0).flatten(1) @ v.double() for dim in dims)
)"},
            perform};
}

void foldEach(std::string_view kind, FoldOperation operation, const Folding& rule, WorkingSet& working)
{
    std::vector<Item>& items = working.items();
    const auto pattern = working.pattern(Syntax::Segments, rule.keys.empty() ? "**" : rule.keys);
    const Companions companions(items);
    std::unordered_set<const Item*> used;
    for (size_t index = 0; index < items.size(); ++index) {
        const auto first = companions.neededBy(index, CompanionKind::Reparametrization);
        const std::string key = first ? computedWeightOf(items[index].key) : "";
        if (!first || ruleThatFolds(companions.at(*first)->scheme) != kind || !pattern->matches(key)) {
            continue;
        }
        FoldInputs parts{&items[index]};
        std::ranges::transform(companions.of(index), std::back_inserter(parts),
                               [&](size_t each) { return &items[each]; });
        std::ranges::sort(parts.begin() + 1, parts.end(), {}, &Item::key);
        try {
            items[index] = working.derived(parts, key, operation(rule, parts));
            for (const Item* part : std::span(parts).subspan(1)) {
                working.noteFolded(*part);
                used.insert(part);
            }
        } catch (const Error& error) {
            working.makeUnreadable(items[index], error.cause());
        }
    }
    working.consume(used, {});
}

RuleKind foldKind(std::string_view name, std::string_view summary, std::string_view help, FoldOperation operation)
{
    return {
        .name = name,
        .summary = summary,
        .help = help,
        .blank = customRule<Folding>(),
        .fields = {field(&Folding::keys, {"keys", Type::OptionalText, "&Keys", "all", Completion::Model})},
        .describe =
            [](const Folding& rule) {
                return (rule.keys.empty() ? "everywhere" : rule.keys) + alongText(rule.dim.value_or(0));
            },
        .check =
            [](const Folding& rule) {
                compilePattern(Syntax::Segments, rule.keys.empty() ? "**" : rule.keys);
                require(rule.dim.value_or(0) >= 0, "the dimension cannot be negative");
            },
        .run = [name, operation](const Folding& rule,
                                 WorkingSet& working) { foldEach(name, operation, rule, working); },
    };
}

void unfoldEach(const Unfolding& rule, WorkingSet& working)
{
    const auto pattern = working.pattern(Syntax::Segments, rule.keys);
    std::vector<Item> next;
    for (Item& item : working.items()) {
        // A pattern for a module also matches its bias.
        if (!pattern->matches(item.key) || lastSegment(item.key).starts_with("bias")) {
            next.push_back(std::move(item));
            continue;
        }
        const std::string stem =
            rule.asParametrization
                ? joinPath(parentPath(item.key), fmt::format("parametrizations.{}.original", lastSegment(item.key)))
                : item.key + "_";
        try {
            const auto dim =
                rule.dim == -1 ? std::nullopt : std::optional(dimensionOf(rule.dim, item.tensor->shape().size()));
            const Tensor norms = normsOf(item.tensor, dim);
            const Tensor gain = dim ? norms : reshaped(norms, {});
            const op::Custom norm{{gain->shape()},
                                  {fmt::format("norm($0, {})", dim ? static_cast<int64_t>(*dim) : -1), normDefinition},
                                  [gain = gain](const auto& /*inputs*/) { return gain; }};
            next.push_back(working.derived({&item}, stem + (rule.asParametrization ? "0" : "g"), norm));
            next.push_back(working.renamed(std::move(item), stem + (rule.asParametrization ? "1" : "v")));
        } catch (const Error& error) {
            working.makeUnreadable(item, error.cause());
            next.push_back(std::move(item));
        }
    }
    working.items() = std::move(next);
}

} // namespace

RuleKind foldWeightNormKind()
{
    return foldKind("fold-weight-norm", "make one weight of a gain and a direction",
                    "The weight is g · v / |v|, from weight_g and weight_v or from a parametrization.", weightNormFold);
}

RuleKind foldPruningKind()
{
    return foldKind("fold-pruning", "apply a pruning mask", "The weight is weight_orig times weight_mask.",
                    pruningFold);
}

RuleKind foldSpectralNormKind()
{
    RuleKind kind = foldKind("fold-spectral-norm", "divide a weight by its spectral norm",
                             "It uses the stored vectors u and v, as a model does in evaluation.", spectralNormFold);
    kind.fields.push_back(field(&Folding::dim, {"dim", Type::Whole, "&Dimension", "as the vectors show"}));
    return kind;
}

RuleKind unfoldWeightNormKind()
{
    return {
        .name = "unfold-weight-norm",
        .summary = "make a gain and a direction of a weight",
        .help = "The direction is the weight itself, and the gain is its norm.",
        .blank = customRule<Unfolding>(),
        .fields = {keysField(&Unfolding::keys),
                   field(&Unfolding::dim, {"dim", Type::Whole, "&Dimension", "0; -1 takes one norm of the whole"}),
                   field(&Unfolding::asParametrization,
                         {"parametrization", Type::Flag, "Name them as a &parametrization does"})},
        .describe =
            [](const Unfolding& rule) {
                return rule.keys + alongText(rule.dim) + (rule.asParametrization ? ", as a parametrization" : "");
            },
        .check = [](const Unfolding& rule) { compilePattern(Syntax::Segments, rule.keys); },
        .run = unfoldEach,
    };
}

} // namespace apply

std::string computedWeightOf(std::string_view key)
{
    if (isParametrized(key)) {
        return joinPath(parentPath(parentPath(parentPath(key))), lastSegment(parentPath(key)));
    }
    return std::string(key.substr(0, key.rfind('_')));
}

std::string_view ruleThatFolds(std::string_view scheme)
{
    return scheme == "weight norm"     ? "fold-weight-norm"
           : scheme == "spectral norm" ? "fold-spectral-norm"
           : scheme == "pruning"       ? "fold-pruning"
                                       : "";
}

Json unfoldingFor(std::string_view gainKey, const Shape& gain)
{
    return {{"rule", "unfold-weight-norm"},
            {"dim", gain.empty() ? -1 : static_cast<int64_t>(apply::dimOfGain(gain).value_or(0))},
            {"parametrization", gainKey.ends_with("original0")}};
}

} // namespace ckptscope
