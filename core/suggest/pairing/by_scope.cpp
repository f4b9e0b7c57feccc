// Whole scopes that have moved, and kept the names below them.

#include "core/suggest/outline/bare_key.h"
#include "core/suggest/outline/lexicon.h"
#include "core/suggest/pairing/steps.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

namespace ckptscope::suggest {
namespace {

/// A scope of the checkpoint, and the scope of the model that has the same names below it. Each ends in its dot.
using Move = std::pair<std::string_view, std::string_view>;

std::vector<size_t> scopeEnds(std::string_view key)
{
    constexpr size_t deepest = 6;
    std::vector<size_t> ends{0};
    for (size_t dot = key.find('.'); dot != std::string_view::npos && ends.size() <= deepest;
         dot = key.find('.', dot + 1)) {
        ends.push_back(dot + 1);
    }
    return ends;
}

std::string withoutDigits(std::string_view key)
{
    std::string rest(key);
    std::erase_if(rest, [](char letter) { return letter >= '0' && letter <= '9'; });
    return rest;
}

class ScopeMover {
public:
    explicit ScopeMover(Pairing& pairing)
        : m_pairing(pairing),
          m_items(bareKeysOf(pairing.freeItems(), pairing.items())),
          m_targets(bareKeysOf(pairing.freeTargets(), pairing.targets()))
    {
    }

    void run()
    {
        std::vector<std::pair<Move, int64_t>> moves = votes();
        for (const auto& [move, count] : moves) {
            m_pairing.checkStop();
            if (!isConvincing(move)) {
                continue;
            }
            // Rivals have as much in common with the same scope of the model, as an averaged copy does.
            std::vector<Move> rivals;
            std::optional<std::string_view> otherPlace;
            for (const auto& [other, otherCount] : moves) {
                if (otherCount == count && other.second == move.second && isConvincing(other)) {
                    rivals.push_back(other);
                } else if (otherCount == count && other.first == move.first &&
                           !Lexicon::get().isSecondCopy(other.second) && isConvincing(other)) {
                    otherPlace = other.second;
                }
            }
            accept(rivals, otherPlace);
        }
    }

private:
    /// The most votes first, then the likelier copy, then the widest scopes.
    std::vector<std::pair<Move, int64_t>> votes() const
    {
        // An end that is this common, such as "weight", says nothing.
        constexpr size_t mostNamesakes = 8;
        std::unordered_map<std::string_view, std::vector<BareKeys::const_iterator>> byEnd;
        for (auto item = m_items.begin(); item != m_items.end(); ++item) {
            for (const size_t end : scopeEnds(item->first)) {
                byEnd[std::string_view(item->first).substr(end)].push_back(item);
            }
        }
        std::map<Move, int64_t> counts;
        for (const auto& [name, targets] : m_targets) {
            const std::string_view key = name;
            for (const size_t end : scopeEnds(key)) {
                const auto& namesakes = byEnd[key.substr(end)];
                for (size_t i = 0; i < namesakes.size() && namesakes.size() <= mostNamesakes; ++i) {
                    const std::string_view source = namesakes[i]->first;
                    if (fits(namesakes[i]->second[0].first, targets[0].first)) {
                        ++counts[{source.substr(0, source.size() - key.size() + end), key.substr(0, end)}];
                    }
                }
            }
        }
        std::vector<std::pair<Move, int64_t>> moves;
        std::ranges::copy_if(counts, std::back_inserter(moves), [](const auto& each) { return each.second > 1; });
        const Lexicon& lexicon = Lexicon::get();
        std::vector<std::tuple<int64_t, int, size_t, double, size_t>> ranks;
        for (const auto& [move, count] : moves) {
            const auto& [from, to] = move;
            ranks.emplace_back(-count, (lexicon.isSecondCopy(from) ? 1 : 0) + (lexicon.isSecondCopy(to) ? 1 : 0),
                               std::ranges::count(from, '.'),
                               -similarity(lexicon.meaningOf(from), lexicon.meaningOf(to)), ranks.size());
        }
        std::ranges::sort(ranks);
        constexpr size_t mostMoves = 2000;
        std::vector<std::pair<Move, int64_t>> sorted;
        for (size_t i = 0; i < std::min(ranks.size(), mostMoves); ++i) {
            sorted.push_back(moves[std::get<4>(ranks[i])]);
        }
        return sorted;
    }

    bool fits(size_t item, size_t target) const
    {
        const auto& [key, wanted] = m_pairing.targets()[target];
        const Recipe& tensor = *m_pairing.items()[item].tensor;
        return changeBetween(tensor, *wanted) || isGrownVocabulary(key, tensor.shape(), wanted->shape());
    }

    template <typename Visit>
    static void forEachUnder(const BareKeys& keys, std::string_view scope, Visit visit)
    {
        for (auto each = keys.lower_bound(scope); each != keys.end() && each->first.starts_with(scope); ++each) {
            visit(each->first, each->second);
        }
    }

    template <typename Visit>
    void forEachPair(const Move& move, Visit visit) const
    {
        forEachUnder(m_targets, move.second, [&](const std::string& key, const auto& targets) {
            const auto items = m_items.find(std::string(move.first) + key.substr(move.second.size()));
            if (items != m_items.end() && m_pairing.isFreeItem(items->second[0].first) &&
                m_pairing.isFreeTarget(targets[0].first)) {
                visit(key, items->second, targets);
            }
        });
    }

    /// Nearly all of one of the two scopes must have its namesake in the other, and be more than one module.
    bool isConvincing(const Move& move) const
    {
        int64_t pairs = 0;
        std::set<std::string_view> modules;
        forEachPair(move, [&](const std::string& key, const auto& items, const auto& targets) {
            if (fits(items[0].first, targets[0].first)) {
                ++pairs;
                modules.insert(parentPath(key));
            }
        });
        const auto sizeOf = [](const BareKeys& keys, std::string_view scope, const auto& keyed) {
            int64_t size = 0;
            forEachUnder(keys, scope, [&](const std::string& /*key*/, const auto& twins) {
                const auto& entry = keyed[twins[0].first];
                size += isStale(entry.key, *entry.tensor) || isAdapterTensor(entry.key) ? 0 : 1;
            });
            return size;
        };
        const Lexicon& lexicon = Lexicon::get();
        constexpr double enough = 0.85;
        return modules.size() > 1 && !isLayerShuffle(move) &&
               !lexicon.scopesContradict(lexicon.meaningOf(move.first), lexicon.meaningOf(move.second)) &&
               static_cast<double>(pairs) >=
                   enough * static_cast<double>(std::min(sizeOf(m_items, move.first, m_pairing.items()),
                                                         sizeOf(m_targets, move.second, m_pairing.targets()))) &&
               !isRenumbered(move);
    }

    /// Of layers 1 to 14 and layers 0 to 13, most have a namesake, and each is the wrong one.
    bool isRenumbered(const Move& move) const
    {
        const auto kindsLeftOver = [](const BareKeys& keys, std::string_view scope, const BareKeys& others,
                                      std::string_view otherScope) {
            std::set<std::string> kinds;
            forEachUnder(keys, scope, [&](const std::string& key, const auto& /*twins*/) {
                if (!others.contains(std::string(otherScope) + key.substr(scope.size()))) {
                    kinds.insert(withoutDigits(std::string_view(key).substr(scope.size())));
                }
            });
            return kinds;
        };
        const std::set<std::string> unexpected = kindsLeftOver(m_items, move.first, m_targets, move.second);
        const std::set<std::string> missing = kindsLeftOver(m_targets, move.second, m_items, move.first);
        bool isShifted = false;
        if (!unexpected.empty() && !missing.empty()) {
            forEachPair(move, [&](const std::string& key, const auto& /*items*/, const auto& /*targets*/) {
                const std::string kind = withoutDigits(std::string_view(key).substr(move.second.size()));
                isShifted = isShifted || (unexpected.contains(kind) && missing.contains(kind));
            });
        }
        return isShifted;
    }

    /// One layer has the names of any other, so only structure can pair them.
    bool isLayerShuffle(const Move& move) const
    {
        const auto hasSiblings = [](const BareKeys& keys, std::string_view scope) {
            const size_t start = scope.find_first_of("0123456789");
            const size_t end = scope.find_first_not_of("0123456789", start);
            if (start == std::string_view::npos || scope[end] != '.') {
                return false;
            }
            const int64_t number = parseNatural(scope.substr(start, end - start)).value_or(0);
            return std::ranges::any_of(std::array{number - 1, number + 1}, [&](int64_t other) {
                const std::string sibling = fmt::format("{}{}{}", scope.substr(0, start), other, scope.substr(end));
                const auto found = keys.lower_bound(sibling);
                return found != keys.end() && found->first.starts_with(sibling);
            });
        };
        const auto isNumbered = [](std::string_view scope) {
            return std::ranges::any_of(split(scope, '.'),
                                       [](std::string_view segment) { return parseNatural(segment).has_value(); });
        };
        return (isNumbered(move.first) && isNumbered(move.second)) || hasSiblings(m_items, move.first) ||
               hasSiblings(m_targets, move.second);
    }

    static std::string nameOf(std::string_view scope)
    {
        return scope.empty() ? "the top level" : fmt::format("'{}'", scope.substr(0, scope.size() - 1));
    }

    static std::string placeOf(std::string_view scope) { return (scope.empty() ? "at " : "under ") + nameOf(scope); }

    Explanation reasonFor(const Move& move) const
    {
        bool hasShapes = true;
        forEachPair(move, [&](const std::string& /*key*/, const auto& /*items*/, const auto& targets) {
            hasShapes = hasShapes && m_pairing.targets()[targets[0].first].tensor->hasShape();
        });
        const Lexicon& lexicon = Lexicon::get();
        const bool differs = diverge(lexicon.meaningOf(move.first), lexicon.meaningOf(move.second));
        // With no shapes to go by, only a scope that is put in front or taken off is beyond doubt.
        const bool isCertain =
            !differs && (hasShapes || move.first.ends_with(move.second) || move.second.ends_with(move.first));
        return {Cause::MovedScope, isCertain ? Confidence::Certain : Confidence::Question,
                fmt::format("The keys {} in the checkpoint have the same names{} as those {} in the model{}",
                            placeOf(move.first), hasShapes ? " and shapes" : "", placeOf(move.second),
                            isCertain ? ""
                            : differs ? ", but only you know whether the two modules do the same job"
                                      : ", but the error gives no shapes to check them by")};
    }

    void accept(const std::vector<Move>& rivals, std::optional<std::string_view> otherPlace)
    {
        const Move& move = rivals[0];
        if (rivals.size() == 1) {
            const Explanation reason =
                !otherPlace
                    ? reasonFor(move)
                    : Explanation{
                          Cause::MovedScope, Confidence::Question,
                          fmt::format("The checkpoint's keys {} fit the model's {}, but they fit those {} just as well",
                                      placeOf(move.first), placeOf(move.second), placeOf(*otherPlace))};
            forEachPair(move, [&](const std::string& /*key*/, const auto& items, const auto& targets) {
                linkTwins(m_pairing, items, targets, reason);
            });
            return;
        }
        std::vector<std::string> names;
        Explanation explanation{Cause::SecondCopy, Confidence::Question};
        for (const Move& rival : rivals) {
            Option& option =
                explanation.options.emplace_back(Option{{"Load " + names.emplace_back(nameOf(rival.first))}});
            forEachPair(rival, [&](const std::string& /*key*/, const auto& items, const auto& targets) {
                if (const auto change = changeBetween(*m_pairing.items()[items[0].first].tensor,
                                                      *m_pairing.targets()[targets[0].first].tensor)) {
                    option.links.push_back({{items[0].first}, {targets[0].first}, *change});
                }
            });
        }
        for (size_t chosen = 0; chosen < rivals.size(); ++chosen) {
            for (const Move& other : rivals) {
                forEachUnder(m_items, other.first, [&](const std::string& key, const auto& items) {
                    // One may lie within another, as ema does within the top level.
                    const std::string_view own = rivals[chosen].first;
                    const bool isOther = other.first.size() > own.size() || !key.starts_with(own);
                    const bool isPaired = m_targets.contains(std::string(move.second) + key.substr(other.first.size()));
                    if (isOther && (isPaired || !own.starts_with(other.first)) &&
                        m_pairing.isFreeItem(items[0].first)) {
                        explanation.options[chosen].dropped.push_back(items[0].first);
                    }
                });
            }
        }
        explanation.items = explanation.options[0].dropped;
        explanation.why = fmt::format(
            "{} fit the model equally, as live and averaged weights do, and the files cannot say which you want",
            fmt::join(names, " and "));
        m_pairing.add(std::move(explanation));
    }

    Pairing& m_pairing;
    BareKeys m_items;
    BareKeys m_targets;
};

} // namespace

void pairMovedScopes(Pairing& pairing)
{
    ScopeMover(pairing).run();
}

} // namespace ckptscope::suggest
