#include "core/remap/rules/lora/module_merge.h"

#include "core/io/error.h"
#include "core/remap/rules/terms.h"
#include "core/tensor/arithmetic.h"
#include "core/tensor/pieces.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ckptscope::apply::lora {
namespace {

using terms::Term;

class ModuleMerge {
public:
    ModuleMerge(const AdaptedModule& module, const ModuleSettings& settings, WorkingSet& working)
        : m_module(module), m_settings(settings), m_working(working), m_weight(m_derivation.of(*module.weight))
    {
        requireWideFloat(*m_weight.tensor);
        if (m_weight.shape().size() < 2 || m_weight.tensor->count() == 0) {
            unfit(fmt::format("a tensor of shape {} is no matrix", shapeText(m_weight.shape())));
        }
    }

    void run()
    {
        const Pair pair = m_module.pair();
        const bool hasMagnitude = has("magnitude") || has("dora_scale");
        if ((hasMagnitude || has("ia3_l") || has("trainable_tokens_delta")) && m_settings.strength != 1) {
            unfit("only an adapter that adds to a weight has a strength; libraries disagree on one for DoRA, IA3 and "
                  "tokens");
        }
        Item merged;
        if (pair.a && !has("mid") && !hasMagnitude) {
            merged = m_working.derived({m_module.weight, pair.a, pair.b}, m_module.weight->key,
                                       op::AddLora{scaleFor(rowsOf(*pair.a)), m_settings.isTransposed});
            m_taken = {pair.a, pair.b};
        } else {
            const auto [weight, scheme] = changedWeight();
            const Term result = hasMagnitude ? withMagnitude(weight) : weight;
            merged = m_derivation.finish(m_working, m_module.weight->key, result, hasMagnitude ? "DoRA" : scheme);
        }
        if (has("B.bias") && pair.a) {
            const double scale = scaleFor(rowsOf(*pair.a));
            changeBias("B.bias", fmt::format("{{0}} + {} * {{1}}", scale),
                       [scale](const double* x) { return x[0] + scale * x[1]; });
        }
        for (const auto& [name, item] : m_module.parts) {
            if (name != "alpha" && std::ranges::count(m_taken, item) == 0) {
                unfit(fmt::format("'{}' does not go with the adapter's other tensors for it", item->key));
            }
        }
        *m_module.weight = std::move(merged);
    }

private:
    bool has(std::string_view name) const { return m_module.part(name) != nullptr; }

    const Item& taken(std::string_view name)
    {
        if (!has(name)) {
            unfit(fmt::format("the adapter lacks its {}", name));
        }
        requireWideFloat(*m_module.part(name)->tensor);
        return *m_taken.emplace_back(m_module.part(name));
    }

    Term take(std::string_view name) { return m_derivation.of(taken(name)); }

    static double rowsOf(const Item& factor)
    {
        return static_cast<double>(factor.tensor->shape().empty() ? 1 : factor.tensor->shape()[0]);
    }

    double scaleFor(double rank) const
    {
        return m_settings.strength * m_settings.alpha.value_or(rank) / (m_settings.rsLora ? std::sqrt(rank) : rank);
    }

    std::pair<Term, std::string> changedWeight()
    {
        if (m_module.pair().a) {
            return {withLora(), "LoRA"};
        }
        if (has("hada_w1_a")) {
            return {withHadamard(), "LoHa"};
        }
        if (has("lokr_w1") || has("lokr_w1_a")) {
            return {withKronecker(), "LoKr"};
        }
        if (has("ia3_l")) {
            return {withGains(), "IA3"};
        }
        if (has("trainable_tokens_delta")) {
            return {withTokens(), "trainable tokens"};
        }
        unfit(fmt::format("'{}' lacks the rest of its adapter", m_module.parts.begin()->second->key));
    }

    /// A change of [out, in] in the weight's own shape.
    Term likeWeight(const Term& change) const
    {
        const Term turned = m_settings.isTransposed ? permuted(change, {1, 0}) : change;
        if (turned.shape()[0] != m_weight.shape()[0]) {
            unfit(fmt::format("a change of {} does not fit a weight of {}", shapeText(turned.shape()),
                              shapeText(m_weight.shape())));
        }
        return reshaped(turned, m_weight.shape());
    }

    /// Of a convolution: `up` is [out, i], `core` is [i, j, kernel] and `down` is [j, in].
    static Term tucker(const Term& up, const Term& core, const Term& down)
    {
        const Shape& shape = core.shape();
        if (shape.size() < 3 || core.tensor->count() == 0) {
            unfit(fmt::format("a core of shape {} is no convolution's", shapeText(shape)));
        }
        const int64_t kernel = core.tensor->count() / shape[0] / shape[1];
        const Term byKernel =
            reshaped(permuted(reshaped(core, {shape[0], shape[1], kernel}), {0, 2, 1}), {shape[0] * kernel, shape[1]});
        const Term widened = productOf(byKernel, down);
        return productOf(up, permuted(reshaped(widened, {shape[0], kernel, widened.shape()[1]}), {0, 2, 1}));
    }

    /// LyCORIS's `name_a @ name_b`, through a core if there is one.
    Term productNamed(const std::string& name, std::string_view core)
    {
        const Term first = take(name + "_a");
        const Term second = take(name + "_b");
        return has(core) ? tucker(permuted(first, {1, 0}), take(core), second) : productOf(first, second);
    }

    Term withLora()
    {
        const Pair pair = m_module.pair();
        const Term down = take(pair.isEmbedding ? "embedding_A" : "A");
        const Term up = take(pair.isEmbedding ? "embedding_B" : "B");
        const double scale = scaleFor(rowsOf(*pair.a));
        return terms::computed({m_weight, likeWeight(has("mid") ? tucker(up, take("mid"), down) : productOf(up, down))},
                               fmt::format("{{0}} + {} * {{1}}", scale),
                               [scale](const double* x) { return x[0] + scale * x[1]; });
    }

    Term withHadamard()
    {
        const Term first = likeWeight(productNamed("hada_w1", "hada_t1"));
        const Term second = likeWeight(productNamed("hada_w2", "hada_t2"));
        return withProductOf(m_weight, first, second, scaleFor(rowsOf(*m_module.part("hada_w1_b"))));
    }

    static Term withProductOf(const Term& weight, const Term& first, const Term& second, double scale)
    {
        return terms::computed({weight, first, second}, fmt::format("{{0}} + {} * {{1}} * {{2}}", scale),
                               [scale](const double* x) { return x[0] + scale * x[1] * x[2]; });
    }

    Term withKronecker()
    {
        const Term outer = has("lokr_w1") ? take("lokr_w1") : productNamed("lokr_w1", "");
        const Term inner = has("lokr_w2") ? take("lokr_w2") : productNamed("lokr_w2", "lokr_t2");
        // For a Conv1d, PEFT lines the two up in another way than for any other layer.
        if (outer.shape().size() != 2 || (inner.shape().size() != 2 && inner.shape().size() != 4) ||
            inner.tensor->count() == 0 || outer.shape()[0] * inner.shape()[0] != m_weight.shape()[0]) {
            unfit(fmt::format("factors of {} and {} do not fit a weight of {}", shapeText(outer.shape()),
                              shapeText(inner.shape()), shapeText(m_weight.shape())));
        }
        const Item* thin = m_module.part(has("lokr_w2_b") ? "lokr_w2_b" : "lokr_w1_b");
        const double scale = thin              ? scaleFor(rowsOf(*thin))
                             : m_settings.rank ? scaleFor(*m_settings.rank)
                                               : m_settings.strength;
        const Shape shape{outer.shape()[0], inner.shape()[0], outer.shape()[1],
                          inner.tensor->count() / inner.shape()[0]};
        return reshaped(withProductOf(reshaped(m_weight, shape), reshaped(outer, {shape[0], 1, shape[2], 1}),
                                      reshaped(inner, {1, shape[1], 1, shape[3]}), scale),
                        m_weight.shape());
    }

    Term alongDimension(const Term& values, size_t dim) const
    {
        Shape shape(m_weight.shape().size(), 1);
        shape[dim] = m_weight.shape()[dim];
        return reshaped(values, shape);
    }

    size_t outputDimension() const { return m_settings.isTransposed ? 1 : 0; }

    /// LyCORIS may have a magnitude for each input instead, and shapes it so.
    Term withMagnitude(const Term& direction)
    {
        const bool isPefts = has("magnitude") || m_settings.hasPeftScales;
        const Term magnitude = take(has("magnitude") ? "magnitude" : "dora_scale");
        const bool isByInput =
            !isPefts && magnitude.shape().size() >= 2 && magnitude.shape()[0] == 1 && magnitude.shape()[1] > 1;
        const size_t dim = isByInput ? 1 - outputDimension() : outputDimension();
        return terms::computed({direction, alongDimension(magnitude, dim), normsOf(direction, dim)}, "{0} * {1} / {2}",
                               [](const double* x) { return x[0] * x[1] / x[2]; });
    }

    /// IA3 scales the inputs of a feed-forward layer, and the outputs of any other.
    Term withGains()
    {
        const Term gains = take("ia3_l");
        const Shape& shape = m_weight.shape();
        if (gains.shape().size() != shape.size() || (shape.size() > 2 && shape[0] == shape[1]) ||
            gains.tensor->count() == 1) {
            unfit("its shapes do not show whether IA3 scales its inputs or its outputs");
        }
        const bool isByInput = shape.size() == 2 ? gains.shape()[0] == 1 : gains.tensor->count() != shape[0];
        const Formula times = [](const double* x) { return x[0] * x[1]; };
        if (!isByInput && m_module.bias) {
            changeBias("ia3_l", "{0} * {1}", times);
        }
        return terms::computed({m_weight, alongDimension(gains, isByInput ? 1 - outputDimension() : outputDimension())},
                               "{0} * {1}", times);
    }

    /// Whatever the name says, the saved rows take the place of the base's.
    Term withTokens()
    {
        const Term trained = take("trainable_tokens_delta");
        const Shape& rows = m_settings.tokenRows;
        const Shape& shape = m_weight.shape();
        if (rows.empty()) {
            unfit("no adapter_config.json says which tokens were trained");
        }
        std::map<int64_t, int64_t> placeOfRow;
        std::ranges::for_each(rows, [&placeOfRow](int64_t row) { placeOfRow.emplace(row, placeOfRow.size()); });
        if (shape.size() != 2 || trained.shape() != Shape{std::ssize(rows), shape[1]} ||
            placeOfRow.size() != rows.size() || placeOfRow.rbegin()->first >= shape[0]) {
            unfit(fmt::format(
                "{} rows for tokens up to {} do not fit a table of {}; if tokens were added, resize it first",
                shapeText(trained.shape()), placeOfRow.rbegin()->first, shapeText(shape)));
        }
        const DType wide = wideTypeOf({m_weight.tensor});
        const Tensor table = widened(m_weight.tensor, wide);
        std::vector<Tensor> stretches;
        int64_t next = 0;
        for (const auto& [row, place] : placeOfRow) {
            stretches.push_back(sliced(table, 0, next, row - next));
            stretches.push_back(sliced(widened(trained.tensor, wide), 0, place, 1));
            next = row + 1;
        }
        stretches.push_back(sliced(table, 0, next, shape[0] - next));
        const Term whole{concatenated(stretches, 0),
                         fmt::format("{}.double().index_copy(0, torch.tensor([{}]), {}.double())", m_weight.python,
                                     fmt::join(rows, ", "), trained.python)};
        // So that it has the weight's nominal type.
        return terms::computed({m_weight, whole}, "{1}", [](const double* x) { return x[1]; });
    }

    void changeBias(std::string_view part, const std::string& python, const Formula& formula)
    {
        if (!m_module.bias) {
            unfit("the adapter has a bias for it, and it has none to add that to");
        }
        terms::Derivation derivation;
        const Term bias = derivation.of(*m_module.bias);
        const Term changed =
            terms::computed({bias, reshaped(derivation.of(taken(part)), bias.shape())}, python, formula);
        *m_module.bias = derivation.finish(m_working, m_module.bias->key, changed, part == "ia3_l" ? "IA3" : "LoRA");
    }

    const AdaptedModule& m_module;
    const ModuleSettings& m_settings;
    WorkingSet& m_working;
    terms::Derivation m_derivation;
    Term m_weight;
    std::vector<const Item*> m_taken;
};

} // namespace

void mergeModule(const AdaptedModule& module, const ModuleSettings& settings, WorkingSet& working)
{
    try {
        ModuleMerge(module, settings, working).run();
    } catch (const Error& error) {
        unfit(fmt::format("it cannot merge into '{}': {}", module.weight->key, error.cause()));
    }
}

} // namespace ckptscope::apply::lora
