// A position embedding that has another length in the model.

#include "core/remap/pointing/generalise.h"
#include "core/remap/rule_json.h"
#include "core/remap/rules/interpolate.h"
#include "core/suggest/pairing/steps.h"
#include "core/text/strings.h"

#include <algorithm>
#include <cmath>

namespace ckptscope::suggest {
namespace {

/// Labels and rules, with the best guess first.
std::vector<std::pair<std::string, Json>> waysToResample(const std::string& key, size_t dim, int64_t from, int64_t to)
{
    std::vector<std::pair<std::string, Json>> ways;
    if (std::abs(to - from) == 2) {
        ways.emplace_back(to > from ? "Shift the rows by 2, as RoBERTa counts"
                                    : "Drop the first 2 rows, which RoBERTa skips",
                          Json{{"rule", "shift"}, {"rows", to - from}, {"dim", dim}});
    }
    if (to < from) {
        ways.emplace_back("Keep the first rows", Json{{"rule", "resize"}, {"size", to}, {"dim", dim}});
    }
    ways.emplace_back("Interpolate along the sequence",
                      Json{{"rule", "interpolate"}, {"mode", "linear"}, {"size", {to}}});
    if (const auto prefix = prefixBeforeGrid(from, to)) {
        const int64_t side = std::llround(std::sqrt(to - *prefix));
        const Json grid{{"rule", "interpolate"}, {"prefix", *prefix}, {"size", {side, side}}};
        Json smooth = grid;
        smooth["antialias"] = true;
        std::array<std::pair<std::string, Json>, 2> both{
            {{"Interpolate the grid, as timm does", smooth}, {"Interpolate the grid, as transformers does", grid}}};
        if (contains(key, "position_embedding")) {
            std::ranges::reverse(both);
        }
        const bool isImage = dim > 0 || *prefix > 0 || contains(key, "vis");
        ways.insert(isImage ? ways.begin() : ways.end(), both.begin(), both.end());
    }
    return ways;
}

} // namespace

bool explainPositions(Pairing& pairing, size_t item, size_t target)
{
    const auto& [key, wanted] = pairing.targets()[target];
    const Item& saved = pairing.items()[item];
    const Shape& shape = saved.tensor->shape();
    if (shape.size() < 2 || !wanted->hasShape() || !isFloat(saved.tensor->dtype()) ||
        onlyDifference(shape, wanted->shape()) != shape.size() - 2 || wanted->count() == 0) {
        return false;
    }
    const size_t dim = shape.size() - 2;
    Explanation explanation = keeping(Cause::Positions, Confidence::Question,
                                      "The model has a different number of positions in '" + key +
                                          "', and the files cannot say how the old ones map onto them",
                                      {target}, {item});
    for (auto& [label, rule] : waysToResample(key, dim, shape[dim], wanted->shape()[dim])) {
        rule["keys"] = exactPattern(saved.key, true);
        Fix fix{.label = label, .rules = {parseRule(rule)}, .position = pairing.plan().rules.size()};
        if (saved.key != key) {
            fix.rules.push_back({MapRule{exactPattern(saved.key, true), escapePattern(key)}});
        }
        explanation.options.insert(explanation.options.end() - 1, {fix});
    }
    pairing.add(std::move(explanation));
    return true;
}

} // namespace ckptscope::suggest
