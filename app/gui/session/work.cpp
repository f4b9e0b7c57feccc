#include "app/gui/session/work.h"

#include "core/io/error.h"
#include "core/io/platform/local_file.h"
#include "core/places/place.h"
#include "core/text/json.h"

#include <fmt/format.h>

namespace ckptscope::gui {
namespace {

HealthEntry::Kind damageKindOf(const std::string& id)
{
    using Kind = HealthEntry::Kind;
    constexpr std::array kinds{Kind::Checksum, Kind::Unreadable, Kind::NonFinite, Kind::Masters};
    const auto* found = std::ranges::find_if(kinds, [&id](Kind kind) { return idOf(kind) == id; });
    return found == kinds.end() ? Kind::File : *found;
}

const char* memberOf(Side side)
{
    return side == Side::Checkpoint ? "checkpoint" : "model";
}

} // namespace

PieceOfWork workIn(const Document& document)
{
    PieceOfWork work{.rules = document.decidedRules(), .faults = document.examined()};
    for (const Side side : bothSides) {
        const Opened& opened = document.opened(side);
        if (std::error_code ignored;
            opened.checkpoint &&
            (hasScheme(opened.checkpoint->path()) || std::filesystem::exists(opened.checkpoint->path(), ignored))) {
            const std::string& step = opened.checkpoint->contents().steps.chosen;
            work.sides[side] = {wholePath(opened.checkpoint->path()),
                                {rootName(opened.checkpoint->root()), step.empty() ? std::nullopt : std::optional(step),
                                 opened.options.useMasters}};
        }
    }
    return work;
}

std::string workText(const PieceOfWork& work, const std::filesystem::path& folder)
{
    Json json = Json::parse(decidedRulesText(work.rules, folder));
    for (const Side side : bothSides) {
        if (const auto& [path, options] = work.sides[side]; !path.empty()) {
            const std::filesystem::path near = path.lexically_relative(wholePath(absolute(folder)));
            Json& entry = json[memberOf(side)];
            entry = {{"path", (hasScheme(path) || *near.begin() == ".." ? path : near).string()},
                     {"root", options.root.value_or(".")},
                     {"masters", options.useMasters}};
            if (options.step) {
                entry["step"] = *options.step;
            }
            for (const HealthEntry& damage : work.faults.damage[side]) {
                entry["damage"].push_back(
                    {{"kind", idOf(damage.kind)}, {"text", damage.text}, {"keys", damage.keys}, {"file", damage.file}});
            }
            if (const auto& run = work.faults.failedRun; run && side == Side::Checkpoint) {
                entry["failed_run"] = {{"text", run->why}, {"keys", run->modelKeys}};
            }
        }
    }
    return formatJson(json, 2);
}

PieceOfWork readWork(const std::filesystem::path& file)
{
    const SourcePtr source = openLocalFile(file);
    PieceOfWork work{.rules = readDecidedRules(*source)};
    const Json json = readJson(*source);
    for (const Side side : bothSides) {
        const Json& entry = member(json, memberOf(side));
        if (entry.is_null()) {
            continue;
        }
        try {
            const auto text = [&entry](const char* name) {
                return entry.contains(name) ? std::optional(entry[name].get<std::string>()) : std::nullopt;
            };
            work.sides[side] = {wholePath(entry.at("path").get<std::string>(), file.parent_path()),
                                {text("root"), text("step"), entry.value("masters", true)}};
            for (const Json& each : member(entry, "damage")) {
                work.faults.damage[side].push_back(
                    {damageKindOf(each.at("kind")), true, each.at("text"), each.at("keys"), each.at("file")});
            }
            if (const Json& run = member(entry, "failed_run"); !run.is_null()) {
                work.faults.failedRun = {std::string(failedRunDoubt), run.at("text"), {}, run.at("keys")};
            }
        } catch (const Json::exception&) {
            throw Error(
                ErrorKind::BadRules, file, fmt::format(R"(its "{}" is malformed)", memberOf(side)),
                R"(One looks like {"path": "run", "step": "global_step40", "root": "module", "masters": true})");
        }
    }
    return work;
}

void openWork(Document& document, const PieceOfWork& work)
{
    document.startAfresh({.rules = work.rules.rules,
                          .decisions = work.rules.decisions,
                          .ruledPaths = {work.sides.checkpoint.path, work.sides.model.path}},
                         work.faults);
    for (const Side side : bothSides) {
        if (const auto& [path, options] = work.sides[side]; !path.empty()) {
            document.open(side, path, options);
        }
    }
}

} // namespace ckptscope::gui
