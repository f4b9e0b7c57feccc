#include "core/learn/proof.h"

#include "core/learn/stencil.h"
#include "core/model/architecture.h"
#include "core/remap/rule_json.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <algorithm>

namespace ckptscope {
namespace {

constexpr std::string_view valuesId = "values";
constexpr std::string_view outputsId = "outputs";

/// Whether it has a number that another size of the model may not share.
bool holdsSizes(const Json& rule)
{
    const Json& shape = member(rule, "shape");
    const Json& factor = member(rule, "multiply");
    return std::ranges::any_of(std::array{"head_size", "heads", "groups", "ratios", "sizes", "size"},
                               [&rule](const char* field) { return rule.contains(field); }) ||
           std::ranges::any_of(shape, [](const Json& size) { return size > 1; }) ||
           (factor.is_number() && factor != -1) || rule["rule"] == "split";
}

/// Each target's marks. They are stored in rules files, so a change here lets every proof lapse.
class Marks {
public:
    explicit Marks(const Plan& plan) : m_plan(plan)
    {
        for (const Rule& rule : plan.rules) {
            m_crcs.push_back(effectCrcOf(rule));
            m_rules.push_back(ruleJson(rule));
        }
    }

    /// Of how it is made, whatever its layer.
    std::string ofMaking(const Target& target) const { return markOf(target, false); }
    /// Of that and the shapes.
    std::string ofShapes(const Target& target) const { return markOf(target, true); }

    /// Of which keys the checkpoint has.
    std::string ofDepth() const
    {
        uint32_t sum = 0;
        std::ranges::for_each(m_plan.checkpoint->weights(),
                              [&sum](const NamedTensor& each) { sum += crcOfText(each.key); });
        return fmt::format("={:08x}", sum);
    }

    bool dependsOnSize(const Target& target, bool countsConfig) const
    {
        const bool hasConfig = countsConfig && m_configs.headsAt(target.key);
        // A model's shapes show whether a plain split is right.
        const bool hasShape = countsConfig && target.expected && target.expected->hasShape();
        return std::ranges::any_of(target.rules, [&](size_t index) {
            const Json& rule = m_rules[index];
            const bool isPlainSplit =
                rule["rule"] == "split" && !rule.contains("groups") && !rule.contains("head_size");
            // With one key-value head, an example cannot show whether q, k and v are grouped.
            const bool mayBeGrouped = rule["rule"] == "concat" && hasUnequalTriple(target);
            return (holdsSizes(rule) || mayBeGrouped) && !(hasConfig && rule.contains("from_config")) &&
                   !(hasShape && isPlainSplit);
        });
    }

private:
    bool hasUnequalTriple(const Target& target) const
    {
        const auto countOf = [&](size_t nth) {
            return m_plan.checkpoint->weights()[target.sources[nth]].tensor->count();
        };
        return target.sources.size() == 3 && (countOf(0) != countOf(1) || countOf(1) != countOf(2));
    }

    std::string markOf(const Target& target, bool withShapes) const
    {
        std::set<std::string> sources;
        for (const size_t source : target.sources) {
            const auto& [key, tensor] = m_plan.checkpoint->weights()[source];
            if (!m_plan.sources[source].folded) {
                sources.insert(learn::skeletonOf(key) + (withShapes ? shapeText(tensor->shape()) : ""));
            }
        }
        std::string text = fmt::format("{} {} {}", withShapes, learn::skeletonOf(target.key), fmt::join(sources, " "));
        for (const size_t rule : target.rules) { // an adapter or a scale moves no value, so a proof holds with one too
            const Rule::Action& action = m_plan.rules[rule].action;
            if (!std::holds_alternative<MergeLoraRule>(action) && !std::holds_alternative<DequantizeRule>(action)) {
                text += fmt::format(" {:x}", m_crcs[rule]);
            }
        }
        if (withShapes && target.sources.empty()) { // a constant's size may follow any other, such as the positions'
            std::set<std::string> shapes;
            std::ranges::for_each(m_plan.checkpoint->weights(),
                                  [&](const NamedTensor& each) { shapes.insert(shapeText(each.tensor->shape())); });
            text += fmt::format("{}", fmt::join(shapes, " "));
        }
        return fmt::format("{:08x}", crcOfText(text));
    }

    const Plan& m_plan;
    Architectures m_configs{m_plan.model.get(), m_plan.checkpoint.get()};
    std::vector<uint32_t> m_crcs;
    std::vector<Json> m_rules;
};

/// A key's list of layers, and its place in a layer: "blocks." and ".attn.weight". Unset outside the layers.
struct LayerKey {
    std::string list;
    int64_t layer = 0;
    std::string rest;
};

std::optional<LayerKey> layerKeyOf(const std::string& key)
{
    const std::vector<size_t> places = learn::layerPlacesIn(parentPath(key), true);
    if (places.empty()) {
        return std::nullopt;
    }
    const std::string_view digits = digitRuns(key)[places[0]];
    const size_t start = digits.data() - key.data();
    return LayerKey{key.substr(0, start), parseNatural(digits).value_or(0), key.substr(start + digits.size())};
}

/// The makings that the example cannot vouch for at another depth, because its layers are not all treated alike.
std::set<std::string> makingsBoundToDepth(const Plan& plan, const Marks& marks)
{
    std::set<std::string> bound;
    std::set<std::string> longLists;
    for (const NamedTensor& weight : plan.checkpoint->weights()) {
        if (const auto key = layerKeyOf(weight.key); key && key->layer > 0) {
            longLists.insert(key->list);
        }
    }
    std::map<std::string, std::map<std::string, std::set<int64_t>>> layersByMaking;
    for (const Target& target : plan.targets) {
        if (target.status != Status::Matched || target.sources.empty()) {
            continue;
        }
        const auto from = layerKeyOf(plan.sourceKey(target.sources[0]));
        const auto to = layerKeyOf(target.key);
        if (from) {
            layersByMaking[from->list + from->rest +
                           (target.sources.size() == 1 && plan.sources[target.sources[0]].targets.size() > 1
                                ? learn::skeletonOf(target.key)
                                : "")][marks.ofMaking(target)]
                .insert(from->layer);
        }
        // A layer that is written as a plain number, as for a final norm that follows the layers.
        const auto namesLayer = [&](size_t rule) {
            const auto* map = std::get_if<MapRule>(&plan.rules[rule].action);
            return map && to->layer > 1 && !contains(map->to.substr(0, to->list.size() + 1), "{") &&
                   contains(map->to, std::to_string(to->layer));
        };
        const bool isOnlyLayer = from && !longLists.contains(from->list); // which shows no order
        if (isOnlyLayer || (to && std::ranges::any_of(target.rules, namesLayer))) {
            bound.insert(marks.ofMaking(target));
        }
    }
    for (const auto& [kind, makings] : layersByMaking) {
        std::set<int64_t> layers;
        std::ranges::for_each(makings,
                              [&layers](const auto& each) { layers.insert(each.second.begin(), each.second.end()); });
        const auto isEnd = [&layers](const auto& each) {
            return each.second == std::set{*layers.begin()} || each.second == std::set{*layers.rbegin()};
        };
        const bool isPlain =
            makings.size() == 1 || (makings.size() == 2 && layers.size() > 2 && std::ranges::any_of(makings, isEnd));
        for (const auto& [making, own] : isPlain ? decltype(makings)() : makings) {
            bound.insert(making);
        }
    }
    return bound;
}

} // namespace

uint32_t crcOfText(std::string_view text)
{
    return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

uint32_t effectCrcOf(const Rule& rule)
{
    Json json = ruleJson({rule.action, rule.enabled, {}, rule.source});
    if (json.contains("path")) {
        json["path"] = std::filesystem::path(json["path"].get<std::string>()).filename().string();
    }
    if (const auto* merge = std::get_if<MergeLoraRule>(&rule.action); merge && merge->adapter) {
        json["adapter"] = merge->adapter->path().filename().string();
    }
    return crcOfText(inlineJson(json));
}

Decision proofOf(const Plan& plan, const KeyChecks& checks, ProofKind kind)
{
    const Marks marks(plan);
    // One layer that agrees proves its kind of key, unless another contradicts it.
    std::map<std::string, std::set<Support>> supports;
    std::set<std::string> words;
    for (size_t index = 0; index < checks.size(); ++index) {
        const Target& target = plan.targets[index];
        if (target.status == Status::Matched) {
            supports[marks.ofMaking(target)].insert(checks[index].support);
            if (marks.dependsOnSize(target, false)) {
                words.insert(marks.ofShapes(target));
            }
        }
    }
    for (const auto& [mark, found] : supports) {
        words.insert((found.contains(Support::Unexplained)  ? "!"
                      : *found.begin() == Support::NameOnly ? "?"
                                                            : "") +
                     mark);
    }
    for (const std::string& making : makingsBoundToDepth(plan, marks)) {
        words.insert({"#" + making, marks.ofDepth()});
    }
    return {.about = std::string(kind == ProofKind::Values ? valuesId : outputsId),
            .answer =
                fmt::format("{} {} of {}",
                            kind == ProofKind::Values ? "These rules gave the expected values for"
                                                      : "The outputs of both models agreed, and depended on",
                            std::ranges::count_if(checks, &KeyCheck::isProven), counted(std::ssize(checks), "key")),
            .fingerprint = fmt::format("{}", fmt::join(words, " "))};
}

Decisions withProof(Decisions decisions, Decision proof)
{
    if (std::ranges::count(decisions, proof) == 0) {
        decisions.push_back(std::move(proof));
    }
    return decisions;
}

bool settles(const std::vector<Proven>& proven, const Plan& plan, const std::vector<size_t>& targets)
{
    const auto isProven = [&proven](size_t target) { return proven[target] == Proven::Yes; };
    // A fresh bias proves nothing by itself, but it is moved as its weight is.
    return !proven.empty() && std::ranges::any_of(targets, isProven) &&
           std::ranges::all_of(targets, [&](size_t target) {
               return isProven(target) ||
                      (proven[target] == Proven::Unconfirmed && plan.targets[target].key.ends_with("bias"));
           });
}

std::vector<Proven> provenIn(const Plan& plan, const Decisions& decisions, ProofKind atLeast)
{
    std::set<std::string_view, std::less<>> words;
    for (const Decision& decision : decisions) {
        if (decision.about == outputsId || (decision.about == valuesId && atLeast == ProofKind::Values)) {
            std::ranges::copy(split(decision.fingerprint, ' '), std::inserter(words, words.end()));
        }
    }
    std::vector<Proven> proven;
    if (words.empty()) {
        return proven;
    }
    const Marks marks(plan);
    const bool isOtherDepth = !words.contains(marks.ofDepth());
    for (const Target& target : plan.targets) {
        const std::string mark = target.status == Status::Matched ? marks.ofMaking(target) : "none";
        const bool isOtherSize = (isOtherDepth && words.contains("#" + mark)) ||
                                 (marks.dependsOnSize(target, true) && !words.contains(marks.ofShapes(target)));
        const bool isKnown = words.contains(mark) || words.contains("?" + mark);
        proven.push_back(!isKnown               ? (words.contains("!" + mark) ? Proven::Refuted : Proven::No)
                         : isOtherSize          ? Proven::AtOtherSize
                         : words.contains(mark) ? Proven::Yes
                                                : Proven::Unconfirmed);
    }
    return proven;
}

} // namespace ckptscope
