// split and unstack. A tensor that they cannot cut keeps its name, so the keys that it should feed show as missing.

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/remap/rules/parts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace ckptscope::apply {
namespace {

class Splitter {
public:
    Splitter(const SplitRule& rule, WorkingSet& working) : m_rule(rule), m_working(working)
    {
        if (rule.to.size() == 1) {
            m_numbering = working.numberingPattern(rule.from, rule.to[0]);
            return;
        }
        for (const std::string& part : rule.to) {
            m_patterns.push_back(working.pattern(rule.syntax, rule.from, part));
        }
    }

    bool matches(const Item& item) const { return (m_numbering ? *m_numbering : *m_patterns[0]).matches(item.key); }

    std::vector<Item> partsOf(const Item& item)
    {
        const size_t dim = dimensionOf(m_rule.dim, item.tensor->shape().size());
        const int64_t length = item.tensor->shape()[dim];
        const std::vector<std::string> keys = keysOf(item, length);
        if (m_rule.unstack && std::ssize(keys) != length) {
            unfit(fmt::format("dimension {} has {} parts, and the rule names {}", dim, length, keys.size()));
        }
        const auto config = configuredHeads(m_rule.fromConfig, keys[0], m_working);
        const Shape sizes = m_rule.unstack ? Shape() : sizesOf(keys, dim, length, config);
        const int64_t groups = groupsOf(sizes, m_rule.groups, m_rule.headSize, config);
        if (std::ranges::any_of(sizes, [groups](int64_t size) { return size % groups != 0; })) {
            unfit(fmt::format("the sizes {} do not divide into {} groups", fmt::join(sizes, ", "), groups));
        }
        std::vector<Item> parts;
        int64_t start = 0;
        for (size_t i = 0; i < keys.size(); ++i) {
            const int64_t share = m_rule.unstack ? 1 : sizes[i] / groups;
            parts.push_back(m_working.derived({&item}, keys[i],
                                              m_rule.unstack ? Operation(op::Select{dim, start})
                                                             : Operation(op::Cut{dim, start, share, groups})));
            start += share;
        }
        if (groups > 1 && keys.size() == 3) {
            checkGroups(keys[0], groups);
        }
        return parts;
    }

private:
    std::vector<std::string> keysOf(const Item& item, int64_t length) const
    {
        std::vector<std::string> keys;
        if (m_numbering && (length == 0 || length > limits::stackedParts)) {
            unfit(fmt::format("that would make {} keys, and it can make 1 to {}", length, limits::stackedParts));
        }
        for (int64_t number = 0; m_numbering && number < length; ++number) {
            keys.push_back(*m_numbering->rewriteNumbered(item.key, number));
        }
        for (const auto& pattern : m_patterns) {
            keys.push_back(*pattern->rewrite(item.key));
        }
        if (std::ranges::any_of(keys, &std::string::empty)) {
            unfit("a part would have no name");
        }
        return keys;
    }

    Shape sizesOf(const std::vector<std::string>& keys, size_t dim, int64_t length,
                  const std::optional<HeadCounts>& config)
    {
        Shape sizes = m_rule.sizes;
        std::string_view whose = "its sizes";
        if (sizes.empty()) {
            whose = "the model's sizes";
            for (const std::string& key : keys) {
                if (const Tensor wanted = m_working.expected(key); wanted && dim < wanted->shape().size()) {
                    sizes.push_back(wanted->shape()[dim]);
                }
            }
        }
        if (sizes.size() != keys.size() && !m_rule.ratios.empty()) {
            sizes = sizesByRatio(length, m_rule.ratios, config);
        } else if (sizes.size() != keys.size()) {
            if (length % std::ssize(keys) != 0) {
                unfit(fmt::format("{} does not divide into {} equal parts; give their sizes", length, keys.size()));
            }
            sizes.assign(keys.size(), length / std::ssize(keys));
        }
        if (std::accumulate(sizes.begin(), sizes.end(), int64_t{0}) != length) {
            unfit(fmt::format("{}, {}, do not add up to {}", whose, fmt::join(sizes, " + "), length));
        }
        return sizes;
    }

    /// No shape shows a wrong number of groups, so say it where a config can tell.
    void checkGroups(const std::string& key, int64_t groups)
    {
        if (const auto counts = m_working.headsAt(key); counts && counts->keyValueHeads != groups) {
            m_working.report(fmt::format("it has {} groups, but the config gives '{}' {} key-value heads", groups, key,
                                         counts->keyValueHeads));
        }
    }

    const SplitRule& m_rule;
    WorkingSet& m_working;
    std::unique_ptr<const NumberingPattern> m_numbering;
    std::vector<std::unique_ptr<const Pattern>> m_patterns;
};

void runSplit(const SplitRule& rule, WorkingSet& working)
{
    Splitter splitter(rule, working);
    std::vector<Item> next;
    next.reserve(working.items().size());
    for (Item& item : working.items()) {
        try {
            if (splitter.matches(item)) {
                std::ranges::move(splitter.partsOf(item), std::back_inserter(next));
                continue;
            }
        } catch (const Error& error) {
            working.report(
                fmt::format("it cannot cut '{}' of {}: {}", item.key, shapeText(item.tensor->shape()), error.cause()));
        }
        next.push_back(std::move(item));
    }
    working.items() = std::move(next);
}

void checkSplit(const SplitRule& split)
{
    if (split.unstack && split.to.size() == 1) {
        require(split.syntax == Syntax::Segments, "numbering the parts needs the segments syntax");
        compileNumberingPattern(split.from, split.to[0]);
    } else {
        require(split.to.size() >= 2, "it needs a name for each part, and two or more");
        for (const std::string& part : split.to) {
            compilePattern(split.syntax, split.from, part);
            require(std::ranges::count(split.to, part) == 1, "two parts have one name");
        }
    }
    require(split.sizes.empty() || (split.sizes.size() == split.to.size() && allPositive(split.sizes)),
            "it needs one positive size for each part, or none");
    require(split.ratios.empty() || (split.ratios.size() == split.to.size() && allPositive(split.ratios)),
            "it needs one positive ratio for each part, or none");
    require(split.sizes.empty() || split.ratios.empty(), "give the sizes or the ratios, not both");
    checkGrouping(split.groups, split.headSize);
}

std::string describeSplit(const SplitRule& split)
{
    return patternText(split.from, split.syntax) + " → " + alternativesText(split.to) +
           alongText(split.dim, split.groups) + partsText(split.ratios, split.headSize, split.fromConfig);
}

} // namespace

RuleKind unstackKind()
{
    return {
        .name = "unstack",
        .summary = "make a tensor of each index",
        .help = "Name each part, or give one name with a new index, as in experts.{e}.w1.",
        .blank = SplitRule{.unstack = true},
        .fields = {keysField(&SplitRule::from, "from"),
                   field(&SplitRule::to, {"to", Type::TextList, "&Parts, in order", {}, Completion::Model}),
                   syntaxField(&SplitRule::syntax), dimField(&SplitRule::dim)},
        .describe = describeSplit,
        .check = checkSplit,
        .run = runSplit,
    };
}

RuleKind splitKind()
{
    RuleKind kind = unstackKind();
    kind.name = "split";
    kind.summary = "cut a tensor into parts";
    kind.help = groupsHelp;
    kind.blank = SplitRule();
    kind.fields.push_back(field(&SplitRule::sizes, {"sizes", Type::Wholes, "Si&zes", "the model’s, or else equal"}));
    kind.fields.insert(kind.fields.end(), {ratiosField(&SplitRule::ratios, "where the model gives no sizes"),
                                           groupsField(&SplitRule::groups), groupSizeField(&SplitRule::headSize),
                                           fromConfigField(&SplitRule::fromConfig)});
    return kind;
}

} // namespace ckptscope::apply
