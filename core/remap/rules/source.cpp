// source. How several sources share the rules is in source_lanes.

#include "core/io/error.h"
#include "core/remap/rules/kind.h"
#include "core/remap/sources.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace ckptscope::apply {
namespace {

/// The runner has brought its keys into play. This says what stands in their way.
void checkOpened(const SourceRule& source, WorkingSet& working)
{
    const Checkpoint* all = working.context().checkpoint;
    try {
        if (all && source.open(*all)->weights().empty()) {
            working.block("it has no tensors under its root");
        }
    } catch (const Error& error) {
        working.block(error.brief());
    }
}

std::string describeSource(const SourceRule& source)
{
    return fmt::format("{} ← {}{}{}", source.scope(), source.path.empty() ? "the checkpoint" : source.path.string(),
                       source.step ? ", step " + *source.step : "", source.root ? ", root " + *source.root : "");
}

void checkSource(const SourceRule& source)
{
    require(RE2::FullMatch(source.name, R"([\w-]+)"), "its name is made of letters, digits, _ and -");
    require(!source.path.empty() || (source.root && !source.step && !source.noMasters),
            "it needs a path, or only another root of the checkpoint");
}

FieldSpec sourcePathField()
{
    const auto get = [](const Rule::Action& action) {
        const std::filesystem::path& path = fieldsOf<SourceRule>(action).path;
        return path.empty() ? Json() : Json(path.string());
    };
    const auto set = [](Rule::Action& action, const Json& path) {
        fieldsOf<SourceRule>(action).setPath(path.get<std::string>());
    };
    return {.name = "path",
            .type = Type::Folder,
            .label = "&File or folder",
            .hint = "the checkpoint itself",
            .get = get,
            .set = set};
}

} // namespace

RuleKind sourceKind()
{
    return {
        .name = "source",
        .summary = "bring in another checkpoint",
        .help = "Its keys appear under @ and its name. Map them to where they belong; where two checkpoints feed one "
                "key, the later wins.",
        .blank = customRule<SourceRule>(),
        .fields = {field(&SourceRule::name, {"name", Type::Text, "N&ame"}), sourcePathField(),
                   field(&SourceRule::step, {"step", Type::OptionalText, "&Step", "the run’s latest"}),
                   field(&SourceRule::root, {"root", Type::OptionalText, "R&oot", "found by itself"}),
                   field(&SourceRule::noMasters,
                         {"no_masters", Type::Flag, "Take the 16-bit &weights, not the masters"})},
        .describe = describeSource,
        .check = checkSource,
        .run = checkOpened,
    };
}

} // namespace ckptscope::apply
