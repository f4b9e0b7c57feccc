// Doubts that the files around the weights raise: an adapter that nothing merges, and configs that disagree.

#include "core/export/key_changes.h"
#include "core/export/verdict/doubts.h"
#include "core/formats/json_node.h"
#include "core/formats/peft/peft.h"
#include "core/formats/spec/description.h"
#include "core/model/model_config.h"
#include "core/remap/feeders.h"
#include "core/remap/rules/lora/tied_head.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace ckptscope {
namespace {

Node describingConfig(const Contents& contents)
{
    if (describingFolder(contents)) {
        return configOf(contents);
    }
    return ConfigFile(memorySource({}, recordedConfigText(contents))).tree();
}

bool sayTheSame(const Node& first, const Node& second)
{
    const auto isNumber = [](const Node& node) { return node.is(Node::Kind::Int) || node.is(Node::Kind::Float); };
    return isNumber(first) && isNumber(second)
               ? readJson(*memorySource({}, first.text)) == readJson(*memorySource({}, second.text))
               : first.text == second.text || first.is(Node::Kind::None) || second.is(Node::Kind::None);
}

void addDisagreements(const Node& saved, const Node& wanted, std::vector<std::string>& found)
{
    // These change what a model computes, and no shape shows them.
    static const RE2 settings(R"(model_type|(\w+_)?(heads|act|activation|eps|epsilon)|n_head|head_dim|)"
                              R"(activation_function|rope_theta|rope_type|partial_rotary_factor|rotary_(pct|dim))");
    for (const Node& own : saved.children) {
        const Node* other = wanted.child(own.name);
        if (other && own.is(Node::Kind::Dict) && (own.name.ends_with("_config") || own.name.starts_with("rope_"))) {
            addDisagreements(own, *other, found);
        } else if (other && own.children.empty() && RE2::FullMatch(own.name, settings) && !sayTheSame(own, *other)) {
            found.push_back(fmt::format("{} ({} against {})", own.name, own.text, other->text));
        }
    }
}

/// transformers leaves a tied head out of its files, so such a source overrides only the embedding.
void addHeadsOfOtherSources(const Plan& plan, Doubts& doubts)
{
    using namespace apply::lora;
    for (const AddedSource& added : plan.checkpoint->added()) {
        const auto fedBy = [&](bool isOwn, bool (*isMeant)(const std::string&)) {
            return std::ranges::find_if(plan.targets, [&](const Target& target) {
                return target.status == Status::Matched && isMeant(target.key) &&
                       (feederOf(plan, target) == added.scope) == isOwn;
            });
        };
        if (!isTied(configOf(added.checkpoint->contents())) ||
            std::ranges::any_of(added.checkpoint->weights(), isTokenHead, &NamedTensor::key) ||
            fedBy(true, isTokenTable) == plan.targets.end()) {
            continue;
        }
        if (const auto head = fedBy(false, isTokenHead); head != plan.targets.end()) {
            doubts.push_back({"other_head",
                              fmt::format("{} uses its embedding as its head, but this head comes from elsewhere; a "
                                          "copy rule can give it the embedding",
                                          added.scope),
                              {static_cast<size_t>(head - plan.targets.begin())}});
        }
    }
}

} // namespace

Doubts surroundingDoubts(const Plan& plan, bool haveOutputsAgreed)
{
    Doubts doubts;
    addHeadsOfOtherSources(plan, doubts);
    const Contents& checkpoint = plan.checkpoint->contents();
    if (isBesideAdapter(checkpoint) && !hasApplied<MergeLoraRule>(plan)) {
        doubts.push_back({"adapter_beside",
                          "The checkpoint's folder also holds a PEFT adapter, which from_pretrained would "
                          "load with it; the result lacks that fine-tuning unless a rule merges it"});
    }
    for (const AddedSource& added : plan.checkpoint->added()) {
        if (isBesideAdapter(added.checkpoint->contents()) && !hasApplied<MergeLoraRule>(plan) &&
            std::ranges::count(doubts, "adapter_beside", &Doubt::about) == 0) {
            doubts.push_back({"adapter_beside", fmt::format("The folder of {} also holds a PEFT adapter; the result "
                                                            "lacks that fine-tuning unless a rule merges it",
                                                            added.scope)});
        }
    }
    std::vector<std::string> disagreements;
    if (plan.model) {
        addDisagreements(describingConfig(checkpoint), describingConfig(plan.model->contents()), disagreements);
    }
    if (haveOutputsAgreed) { // the other settings may have changed since the run
        std::erase_if(disagreements, [](const std::string& each) { return each.starts_with("model_type "); });
    }
    if (!disagreements.empty()) {
        const std::string why = "The checkpoint's config and the model's differ in " + listSome(disagreements, 3) +
                                ", so the same weights may compute something else";
        doubts.push_back(
            {.about = "other_config", .why = why, .subject = listSome(disagreements, disagreements.size())});
    }
    return doubts;
}

} // namespace ckptscope
