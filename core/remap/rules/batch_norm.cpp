// fold-batch-norm.

#include "core/io/error.h"
#include "core/remap/rules/kind.h"
#include "core/tensor/formulas.h"
#include "core/tensor/transforms.h"

#include <fmt/format.h>

#include <cmath>

namespace ckptscope::apply {
namespace {

constexpr double usualEpsilon = 1e-5;

struct BatchNormFold {
    std::string from{};
    std::string to{};
    double eps = usualEpsilon;
    int64_t dim = 0;
};

/// Folds one norm into its module, and keeps the changes apart until all norms are done.
class NormFolder {
public:
    NormFolder(const BatchNormFold& rule, WorkingSet& working)
        : m_rule(rule), m_working(working), m_byKey(working.itemsByKey())
    {
    }

    void fold(const std::string& norm, const std::string& module)
    {
        const Item& weight = needed(module, "weight");
        const Item* bias = find(module, "bias");
        const Item& variance = needed(norm, "running_var");
        const Item& mean = needed(norm, "running_mean");
        const Item* gain = find(norm, "weight");
        const Item* offset = find(norm, "bias");
        const Shape& shape = weight.tensor->shape();
        const size_t dim = dimensionOf(m_rule.dim, shape.size());
        for (const Item* vector : {bias, &variance, &mean, gain, offset}) {
            if (vector && (shape.size() < 2 || vector->tensor->shape() != Shape{shape[dim]})) {
                unfit(fmt::format("'{}' does not suit a weight of {}", vector->key, shapeText(shape)));
            }
        }
        if (m_made.contains(&weight)) {
            unfit("another norm was folded into it already");
        }
        std::vector<const Item*> scaled{&weight, &variance};
        std::vector<const Item*> shifted{&mean, &variance};
        if (gain) {
            scaled.push_back(gain);
            shifted.push_back(gain);
        }
        // Where each optional input lies, or 0.
        const auto place = [&shifted](const Item* item) {
            if (item) {
                shifted.push_back(item);
            }
            return item ? shifted.size() - 1 : 0;
        };
        const size_t biasAt = place(bias);
        const size_t offsetAt = place(offset);
        const auto factor = [eps = m_rule.eps, hasGain = gain != nullptr](const double* x) {
            return (hasGain ? x[2] : 1) / std::sqrt(x[1] + eps);
        };
        const std::string factorCode = fmt::format("({} / ($1.double() + {}).sqrt())", gain ? "$2" : "1", m_rule.eps);
        Shape along(shape.size(), 1);
        along[dim] = shape[dim];
        const auto scale = [factor, along](std::vector<Tensor> inputs) {
            std::transform(inputs.begin() + 1, inputs.end(), inputs.begin() + 1,
                           [&along](const Tensor& vector) { return reshaped(vector, along); });
            return computed(inputs, [factor](const double* x) { return x[0] * factor(x); });
        };
        const auto shift = [=](const std::vector<Tensor>& inputs) {
            return computed(inputs, [=](const double* x) {
                return ((biasAt > 0 ? x[biasAt] : 0) - x[0]) * factor(x) + (offsetAt > 0 ? x[offsetAt] : 0);
            });
        };
        const auto inputCode = [](size_t at) { return at > 0 ? fmt::format("${}", at) : "0"; };
        m_made[&weight] = {
            m_working.derived(
                scaled, weight.key,
                op::Custom{{shape}, {fmt::format("($0 * {}.reshape({}))", factorCode, pythonTuple(along))}, scale}),
            m_working.derived(shifted, joinPath(module, "bias"),
                              op::Custom{{{shape[dim]}},
                                         {fmt::format("(({} - $0.double()) * {} + {})", inputCode(biasAt), factorCode,
                                                      inputCode(offsetAt))},
                                         shift})};
        m_used.insert(shifted.begin(), shifted.end());
        m_counters.insert(find(norm, "num_batches_tracked"));
    }

    void finish()
    {
        std::vector<Item> next;
        for (Item& item : m_working.items()) {
            if (const auto made = m_made.find(&item); made != m_made.end()) {
                std::ranges::move(made->second, std::back_inserter(next));
            } else if (m_used.contains(&item)) {
                m_working.noteFolded(item);
            } else if (m_counters.contains(&item)) {
                m_working.noteRemoval(item, true);
            } else {
                next.push_back(std::move(item));
            }
        }
        m_working.items() = std::move(next);
    }

private:
    const Item* find(const std::string& module, std::string_view name) const
    {
        const std::string key = joinPath(module, name);
        if (m_byKey.count(key) > 1) {
            unfit(fmt::format("several tensors are called '{}'", key));
        }
        const auto found = m_byKey.find(key);
        return found == m_byKey.end() ? nullptr : found->second;
    }

    const Item& needed(const std::string& module, std::string_view name) const
    {
        const Item* item = find(module, name);
        if (!item) {
            unfit(fmt::format("there is no '{}'", joinPath(module, name)));
        }
        return *item;
    }

    const BatchNormFold& m_rule;
    WorkingSet& m_working;
    std::unordered_multimap<std::string_view, const Item*> m_byKey;
    std::unordered_map<const Item*, std::vector<Item>> m_made;
    std::unordered_set<const Item*> m_used;
    std::unordered_set<const Item*> m_counters;
};

void runBatchNormFold(const BatchNormFold& rule, WorkingSet& working)
{
    const auto pattern = working.pattern(Syntax::Segments, rule.from, rule.to);
    NormFolder folder(rule, working);
    for (const Item& item : working.items()) {
        const std::string norm(lastSegment(item.key) == "running_var" ? parentPath(item.key) : "");
        const auto module = norm.empty() ? std::nullopt : working.newKey(*pattern, norm);
        try {
            if (module) {
                folder.fold(norm, *module);
            }
        } catch (const Error& error) { // the module would load, without its norm
            working.block(fmt::format("it cannot fold '{}' into '{}': {}", norm, *module, error.cause()));
        }
    }
    folder.finish();
}

void checkBatchNormFold(const BatchNormFold& rule)
{
    compilePattern(Syntax::Segments, rule.from, rule.to);
    require(rule.eps >= 0 && std::isfinite(rule.eps), "eps cannot be negative");
}

std::string describeBatchNormFold(const BatchNormFold& rule)
{
    return fmt::format("{} into {}{}{}", rule.from, rule.to,
                       rule.eps == usualEpsilon ? "" : fmt::format(", eps {}", rule.eps), alongText(rule.dim));
}

} // namespace

RuleKind foldBatchNormKind()
{
    return {
        .name = "fold-batch-norm",
        .summary = "fold a batch norm into the module before it",
        .help = "Name the two modules, as in bn{i} and conv{i}. No file stores eps, so see the model’s code.",
        .blank = customRule<BatchNormFold>(),
        .fields = {field(&BatchNormFold::from, {"from", Type::Text, "&Norm", {}, Completion::Checkpoint}),
                   field(&BatchNormFold::to, {"to", Type::Text, "&Into", {}, Completion::Checkpoint}),
                   field(&BatchNormFold::eps, {"eps", Type::Real, "&eps", "1e-5"}),
                   field(&BatchNormFold::dim, {"dim", Type::Whole, "&Dimension", "0; 1 for a transposed convolution"})},
        .describe = describeBatchNormFold,
        .check = checkBatchNormFold,
        .run = runBatchNormFold,
    };
}

} // namespace ckptscope::apply
