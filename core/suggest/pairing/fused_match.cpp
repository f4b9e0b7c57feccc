#include "core/suggest/pairing/fused_match.h"

#include "core/suggest/questions/fusion.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

/// As many groups as there are key-value heads, which a config gives or the usual head sizes suggest.
void addGroupedOption(Explanation& explanation, Link link, const Recipe& keys, std::string_view name,
                      const std::optional<HeadCounts>& counts)
{
    const int64_t rows = keys.shape().empty() ? 0 : keys.shape()[0];
    link.groups = counts ? counts->keyValueHeads : guessedGroups(rows);
    Option grouped{{counts ? "Head by head, in the config's number of groups"
                           : "Head by head; check the number of groups, which is a guess"},
                   {link}};
    grouped.fix.needsEditing = !counts;
    if (link.groups < 2 || rows % link.groups != 0) {
        grouped.links[0].groups = 1;
        explanation.options.push_back(std::move(grouped));
    } else {
        explanation.options.insert(Lexicon::get().interleaved.contains(name) ? explanation.options.begin()
                                                                             : explanation.options.end(),
                                   std::move(grouped));
    }
}

} // namespace

Explanation explainFusedMatch(const Match& match, const Link& link, const Outline& side,
                              const std::optional<HeadCounts>& counts)
{
    const bool splits = link.items.size() == 1;
    const Unit& whole = splits ? match.from : match.to;
    const Unit& several = splits ? match.to : match.from;
    const std::string_view name = lastSegment(whole.path);
    const char* verb = splits ? "Split" : "Join";
    if (link.parts == 1) {
        return {Cause::Stacked,
                match.isClear ? Confidence::Certain : Confidence::Question,
                fmt::format("The {} keeps the numbered {} tensors stacked in one, {}", splits ? "checkpoint" : "model",
                            lastSegment(side.modules()[several.modules[0]].path), name),
                {{{splits ? "Unstack" : "Stack"}, {link}}}};
    }
    std::vector<std::string_view> parts;
    for (size_t i = 0; i < several.modules.size(); i += several.modules.size() / link.parts) {
        parts.push_back(lastSegment(side.modules()[several.modules[i]].path));
    }
    Explanation explanation{
        Cause::Fused, Confidence::Question,
        fmt::format("'{}' is {} in one{}", name, fmt::join(parts, ", "), link.isStacked ? " stack" : "")};
    explanation.options.push_back({{fmt::format("{} as {}", verb, fmt::join(parts, ", "))}, {link}});
    const bool isOrderNamed =
        match.isClear && !several.meaning.isConvention && partsNamedBy(name) == std::vector<std::string>{"gate", "up"};
    if (link.parts == 3 && several.meaning.has("q") && !link.isStacked) {
        explanation.why += ", and the files cannot say whether they follow each other or alternate head by head";
        addGroupedOption(explanation, link, side.mainTensorOf(side.modules()[several.modules[1]]), name, counts);
    } else if (link.parts == 2 && !isOrderNamed) {
        explanation.why += ", and the files cannot say which comes first";
        Link swapped = link;
        std::vector<size_t>& keys = splits ? swapped.targets : swapped.items;
        std::ranges::rotate(keys, keys.begin() + std::ssize(keys) / 2);
        explanation.options.push_back({{fmt::format("{} as {}, {}", verb, parts[1], parts[0])}, {swapped}});
    } else if (link.parts == 2) {
        explanation.confidence = Confidence::Certain;
    } else {
        explanation.why += ", as their sizes add up, but the files cannot say in which order";
    }
    return explanation;
}

} // namespace ckptscope::suggest
