#include "core/learn/agreement.h"
#include "core/learn/folds.h"
#include "core/remap/pointing/generalise.h"
#include "core/remap/rule_json.h"
#include "core/remap/rule_runner.h"
#include "core/remap/rules/interpolate.h"
#include "core/suggest/findings.h"
#include "core/suggest/pairing/pairing.h"
#include "core/text/strings.h"

#include <algorithm>
#include <cmath>

namespace ckptscope::learn {
namespace {

std::vector<Json> waysToInterpolate(int64_t from, int64_t to)
{
    std::vector<Json> ways;
    for (const bool alignsCorners : {false, true}) {
        ways.push_back({{"mode", "linear"}, {"size", {to}}, {"align_corners", alignsCorners}});
    }
    const auto prefix = prefixBeforeGrid(from, to);
    for (const char* mode : prefix ? std::vector{"bicubic", "bilinear"} : std::vector<const char*>()) {
        const int64_t side = std::llround(std::sqrt(to - *prefix));
        for (const char* flag : {"", "antialias", "align_corners"}) {
            Json& way = ways.emplace_back(Json{{"mode", mode}, {"prefix", *prefix}, {"size", {side, side}}});
            if (*flag != '\0') {
                way[flag] = true;
            }
        }
    }
    return ways;
}

double distanceUnder(const Rule& rule, const NamedTensor& source, Side& to, size_t target)
{
    Side made({{source.key, runRules({rule}, {source}, nullptr).items.at(0).tensor}});
    Samples samples;
    for (int64_t nth = 0; nth < 192 && made.size() == 1; ++nth) {
        const int64_t place =
            std::min(scattered(nth / 8, to.tensor(target).count()) + nth % 8, to.tensor(target).count() - 1);
        samples.given.push_back(made.at(0, place));
        samples.wanted.push_back(to.at(target, place));
    }
    const Agreement agreement = samples.given.empty() ? Agreement() : agreementOf(samples, {}, true);
    return agreement.isEvidence() ? agreement.distance : Agreement().distance;
}

/// Whether the rows that both have come as close with no interpolation, as they are or shifted to the end.
bool isCloserUnmoved(const NamedTensor& source, Side& to, size_t target, double distance)
{
    Side from({source});
    const int64_t count = std::min(from.tensor(0).count(), to.tensor(target).count());
    return std::ranges::any_of(std::array{false, true}, [&](bool atEnd) {
        Samples samples;
        for (int64_t nth = 0; nth < 64; ++nth) {
            samples.given.push_back(from.at(0, scattered(nth, count) + (atEnd ? from.tensor(0).count() - count : 0)));
            samples.wanted.push_back(
                to.at(target, scattered(nth, count) + (atEnd ? to.tensor(target).count() - count : 0)));
        }
        return agreementOf(samples).distance <= distance;
    });
}

/// A table outside the layers, with its positions in its second-last dimension.
bool mayBePositions(const Side& side, size_t tensor)
{
    const Recipe& table = side.tensor(tensor);
    constexpr int64_t mostPositions = 20'000; // a vocabulary has more
    return side.familyOf(tensor).size() == 1 && withoutOnes(table.shape()).size() == 2 && table.shape().back() > 1 &&
           isFloat(table.dtype()) && table.count() > 0 && table.count() / table.shape().back() <= mostPositions;
}

} // namespace

Rules interpolations(const Side& from, Side& to)
{
    Rules rules;
    for (size_t source = 0; source < from.size(); ++source) {
        const Shape& shape = from.shape(source);
        const bool isNamedSo = mayBePositions(from, source) && contains(lowerCase(from.key(source)), "pos");
        for (size_t target = 0; isNamedSo && target < to.size(); ++target) {
            if (!mayBePositions(to, target) || suggest::onlyDifference(shape, to.shape(target)) != shape.size() - 2) {
                continue;
            }
            std::vector<std::pair<double, Rule>> tried;
            for (Json& way : waysToInterpolate(shape[shape.size() - 2], to.shape(target)[shape.size() - 2])) {
                way.update({{"rule", "interpolate"}, {"keys", exactPattern(from.key(source), true)}});
                const Rule rule = parseRule(way);
                tried.emplace_back(distanceUnder(rule, from.named(source), to, target), rule);
            }
            std::ranges::stable_sort(tried, {}, &std::pair<double, Rule>::first);
            // A smooth table that has gained a few rows is close to its own interpolation.
            constexpr double furthest = 0.15;
            if (tried[0].first < furthest && !isCloserUnmoved(from.named(source), to, target, tried[0].first)) {
                rules.push_back(tried[0].second);
                if (tried[0].first > 0 && tried[1].first < 1.3 * tried[0].first) {
                    rules.back().note =
                        std::string(uncertainMark) + "Another way to interpolate fits the example nearly as well";
                }
                break;
            }
        }
    }
    return rules;
}

} // namespace ckptscope::learn
