#include "core/remap/rule_runner.h"

#include "core/io/error.h"
#include "core/remap/apply/bench.h"

#include <fmt/format.h>

namespace ckptscope {

RuleResults runRules(const Rules& rules, const std::vector<NamedTensor>& weights,
                     const std::vector<NamedTensor>* modelKeys, const RuleContext& context)
{
    // Copies of copies double with every rule.
    constexpr size_t maxItems = 20'000'000;
    apply::Bench bench(weights, modelKeys, context);
    for (size_t index = 0; index < rules.size(); ++index) {
        bench.begin(index);
        if (apply::onlyMoves(rules[index])) {
            const size_t first = index;
            while (index + 1 < rules.size() && apply::onlyMoves(rules[index + 1])) {
                ++index;
            }
            apply::runMaps(rules, first, index + 1, bench);
        } else if (rules[index].enabled) {
            std::visit([&bench](const auto& action) { apply::run(action, bench); }, rules[index].action);
        }
        if (bench.items().size() > maxItems) {
            throw Error(ErrorKind::BadRules, {}, fmt::format("rule {} makes more than {} keys", index + 1, maxItems));
        }
    }
    return bench.finish();
}

} // namespace ckptscope
