#include "core/remap/feeders.h"

#include "core/io/error.h"
#include "core/remap/companions.h"
#include "core/remap/sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ckptscope {
namespace {

constexpr const char* ownName = "checkpoint";
constexpr const char* averageName = "average";

bool isAveraged(const Stage* stage)
{
    return stage && !stage->inputs.empty() &&
           ((stage->operation && schemeOf(*stage->operation) == averageName) || isAveraged(stage->inputs[0].get()));
}

} // namespace

std::string Feeder::text() const
{
    return path.empty() ? "the " + name : fmt::format("{}{} ({})", name == ownName ? "the " : "", name, path);
}

std::string feederOf(const Plan& plan, const Target& target)
{
    if (isAveraged(target.stage.get())) {
        return averageName;
    }
    if (target.sources.empty()) {
        const std::string& source = plan.rules[target.rules[0]].source;
        return source.empty() ? ownName : sourceMark + source;
    }
    const AddedSource* source = plan.checkpoint->sourceOf(target.sources[0]);
    return source ? source->scope : ownName;
}

std::vector<Feeder> feedersOf(const Plan& plan)
{
    if (plan.checkpoint->added().empty()) {
        return {};
    }
    std::vector<Feeder> feeders{{averageName}, {ownName, plan.checkpoint->path()}};
    for (const AddedSource& added : plan.checkpoint->added()) {
        feeders.push_back({added.scope, added.checkpoint->path()});
    }
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        if (const Target& target = plan.targets[index]; target.status == Status::Matched) {
            std::ranges::find(feeders, feederOf(plan, target), &Feeder::name)->targets.push_back(index);
        }
    }
    std::erase_if(feeders, [](const Feeder& feeder) { return feeder.targets.empty(); });
    return feeders;
}

void refuseCodesBesideFloats(const Plan& plan)
{
    if (plan.checkpoint->added().empty()) {
        return;
    }
    const Companions companions(plan.checkpoint->weights());
    std::unordered_map<std::string_view, size_t> codesByModule;
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        if (const auto scale = companions.neededBy(source, CompanionKind::Quantization);
            scale && !plan.sources[*scale].folded && plan.sources[source].finalKey) {
            codesByModule[parentPath(*plan.sources[source].finalKey)] = source;
        }
    }
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        const std::optional<std::string>& key = plan.sources[source].finalKey;
        const auto codes =
            key && lastSegment(*key) == "weight" ? codesByModule.find(parentPath(*key)) : codesByModule.end();
        if (codes != codesByModule.end() &&
            plan.checkpoint->sourceOf(codes->second) != plan.checkpoint->sourceOf(source)) {
            throw Error(ErrorKind::Refused, plan.checkpoint->path(),
                        fmt::format("'{}' and the quantized '{}' are both the weight of one module",
                                    plan.sourceKey(source), plan.sourceKey(codes->second)),
                        Remedy::Dequantize);
        }
    }
}

void refuseUnplacedSources(const Plan& plan)
{
    const auto isPlaced = [&plan](const SourceFate& fate) {
        return !fate.targets.empty() || (fate.dropped && sourceRuleOf(plan.rules[fate.rules[0]]));
    };
    for (const auto& [scope, checkpoint, firstWeight] : plan.checkpoint->added()) {
        const auto unplaced = std::ranges::find_if(
            plan.targets, [&own = scope](const Target& target) { return isWithin(target.key, own); });
        if (unplaced != plan.targets.end()) {
            throw Error(ErrorKind::Refused, checkpoint->path(),
                        fmt::format("no rule says where its key '{}' belongs", unplaced->key),
                        fmt::format("Map ^{} to its place, or drop it", scope));
        }
        if (std::ranges::none_of(std::span(plan.sources).subspan(firstWeight, checkpoint->weights().size()),
                                 isPlaced)) {
            throw Error(
                ErrorKind::Refused, checkpoint->path(),
                fmt::format("this source feeds no key; its first is '{}'", checkpoint->weights()[0].key),
                fmt::format("Check which of the keys under {} are taken and where they go, or remove the source",
                            scope));
        }
    }
}

} // namespace ckptscope
