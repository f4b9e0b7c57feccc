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

constexpr std::string_view proofId = "values";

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

    bool dependsOnSize(const Target& target, bool countsConfig) const
    {
        const bool hasConfig = countsConfig && m_configs.headsAt(target.key);
        // A model's shapes show whether a plain split is right.
        const bool hasShape = countsConfig && target.expected && target.expected->hasShape();
        return std::ranges::any_of(target.rules, [&](size_t index) {
            const Json& rule = m_rules[index];
            const bool isPlainSplit =
                rule["rule"] == "split" && !rule.contains("groups") && !rule.contains("head_size");
            return holdsSizes(rule) && !(hasConfig && rule.contains("from_config")) && !(hasShape && isPlainSplit);
        });
    }

private:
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

} // namespace

uint32_t crcOfText(std::string_view text)
{
    return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

uint32_t effectCrcOf(const Rule& rule)
{
    Json json = ruleJson({rule.action, rule.enabled});
    if (const auto* merge = std::get_if<MergeLoraRule>(&rule.action); merge && merge->adapter) {
        json["adapter"] = merge->adapter->path().filename().string();
    }
    return crcOfText(inlineJson(json));
}

Decision proofOf(const Plan& plan, const KeyChecks& checks)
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
    return {.about = std::string(proofId),
            .answer =
                fmt::format("These rules gave the expected values for {} of {}",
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

std::vector<Proven> provenIn(const Plan& plan, const Decisions& decisions)
{
    std::set<std::string_view, std::less<>> words;
    for (const Decision& decision : decisions) {
        if (decision.about == proofId) {
            std::ranges::copy(split(decision.fingerprint, ' '), std::inserter(words, words.end()));
        }
    }
    std::vector<Proven> proven;
    if (words.empty()) {
        return proven;
    }
    const Marks marks(plan);
    for (const Target& target : plan.targets) {
        const std::string mark = target.status == Status::Matched ? marks.ofMaking(target) : "none";
        const bool isOtherSize = marks.dependsOnSize(target, true) && !words.contains(marks.ofShapes(target));
        const bool isKnown = words.contains(mark) || words.contains("?" + mark);
        proven.push_back(!isKnown               ? (words.contains("!" + mark) ? Proven::Refuted : Proven::No)
                         : isOtherSize          ? Proven::AtOtherSize
                         : words.contains(mark) ? Proven::Yes
                                                : Proven::Unconfirmed);
    }
    return proven;
}

} // namespace ckptscope
