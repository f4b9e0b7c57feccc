#include "core/remap/sources.h"

#include "core/io/error.h"
#include "core/places/place.h"
#include "core/remap/pointing/generalise.h"
#include "core/remap/rule_json.h"
#include "core/remap/rules/kinds.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <mutex>

namespace ckptscope {
namespace {

std::string nameFor(const std::filesystem::path& path, const OpenOptions& options)
{
    const std::filesystem::path file = path.has_filename() ? path : path.parent_path();
    const bool isUsual = file.stem() == "model" || file.stem() == "pytorch_model";
    std::string name = options.step   ? *options.step
                       : path.empty() ? std::string(split(options.root.value_or(""), '.')[0])
                                      : (isUsual ? file.parent_path().filename() : file.stem()).string();
    std::ranges::replace_if(name, [](unsigned char letter) { return letter > '~' || std::isalnum(letter) == 0; }, '_');
    constexpr size_t longest = 40;
    return name.empty() ? "source" : name.substr(0, longest);
}

} // namespace

struct SourceRule::Reading {
    std::mutex mutex;
    CheckpointPtr checkpoint;
};

void SourceRule::setPath(std::filesystem::path file)
{
    path = std::move(file);
    reading = std::make_shared<Reading>();
}

CheckpointPtr SourceRule::openFile() const
{
    const std::scoped_lock lock(reading->mutex);
    if (!reading->checkpoint) {
        reading->checkpoint = openCheckpoint(path, {root, step, !noMasters});
    }
    return reading->checkpoint;
}

const SourceRule* sourceRuleOf(const Rule& rule)
{
    const auto* custom = rule.enabled ? std::get_if<CustomRule>(&rule.action) : nullptr;
    return custom ? std::any_cast<SourceRule>(&custom->fields) : nullptr;
}

Rule sourceRule(const std::filesystem::path& path, const OpenOptions& options, const Rules& rules)
{
    const std::string stem = nameFor(path.empty() ? path : wholePath(path), options);
    std::string name = stem;
    const auto isTaken = [&name](const Rule& rule) {
        return kindName(rule) == "source" && fieldsOf<SourceRule>(rule.action).name == name;
    };
    for (int number = 2; std::ranges::any_of(rules, isTaken); ++number) {
        name = fmt::format("{}_{}", stem, number);
    }
    return parseRule({{"rule", "source"},
                      {"name", name},
                      {"path", path.string()},
                      {"root", options.root ? Json(*options.root) : Json()},
                      {"step", options.step ? Json(*options.step) : Json()},
                      {"no_masters", !options.useMasters}});
}

CheckpointPtr withSources(const CheckpointPtr& checkpoint, const Rules& rules)
{
    std::vector<AddedSource> added;
    for (const Rule& rule : rules) {
        try {
            if (const SourceRule* source = sourceRuleOf(rule);
                source && std::ranges::count(added, source->scope(), &AddedSource::scope) == 0) {
                added.push_back({source->scope(), source->open(*checkpoint)});
            }
        } catch (const Error&) {
            continue; // its rule tries again, and says why
        }
    }
    const auto isSame = [](const AddedSource& first, const AddedSource& second) {
        return first.scope == second.scope && &first.checkpoint->contents() == &second.checkpoint->contents() &&
               first.checkpoint->root() == second.checkpoint->root();
    };
    return std::ranges::equal(added, checkpoint->added(), isSame) ? checkpoint
                                                                  : Checkpoint::combined(checkpoint, std::move(added));
}

FirstPlace firstPlaceFor(const Rules& rules, std::string_view savedKey)
{
    savedKey.remove_prefix(savedKey.starts_with('^') ? 1 : 0);
    savedKey.remove_suffix(savedKey.ends_with('$') ? 1 : 0);
    for (size_t index = 0; index < rules.size(); ++index) {
        if (const SourceRule* source = sourceRuleOf(rules[index]); source && isWithin(savedKey, source->scope())) {
            return {index + 1, source->name};
        }
    }
    return {};
}

Rules parseInitParam(const std::string& text, const Rules& rules)
{
    std::error_code ignored;
    // The colons of a scheme and of a port belong to the file.
    const size_t skipped = std::filesystem::exists(text, ignored) ? text.size()
                           : hasScheme(text) ? std::min(text.find('/', text.find(':') + 3), text.size())
                                             : 0;
    std::vector<std::string_view> parts = split(std::string_view(text).substr(skipped), ':');
    parts[0] = std::string_view(text).substr(0, skipped + parts[0].size());
    if (parts.size() > 4 || parts[0].empty()) {
        throw Error(ErrorKind::BadArgument, {}, fmt::format("'{}' is not FILE:SRC:DST:EXCLUDES", text),
                    "Write one like asr.pt:encoder:encoder, with at most three colons");
    }
    Rules made{sourceRule(parts[0], {}, rules)};
    const std::string scope = sourceRuleOf(made[0])->scope();
    // As in ESPnet, these are plain prefixes of the file's keys.
    for (const std::string_view excluded : parts.size() == 4 ? split(parts[3], ',') : std::vector<std::string_view>()) {
        if (excluded.empty()) {
            throw Error(ErrorKind::BadArgument, {},
                        fmt::format("the excludes of '{}' have an empty item, which would exclude every key", text),
                        "Leave out the last colon, or the stray comma");
        }
        made.push_back({DropRule{joinPath(scope, excluded), Syntax::Prefix}});
    }
    parts.resize(3);
    const std::string from = parts[1].empty() ? scope : joinPath(scope, parts[1]);
    made.push_back({MapRule{"^" + escapePattern(from), escapePattern(std::string(trimmed(parts[2])))}});
    const auto isTaken = [&parts](const NamedTensor& weight) { return isWithin(weight.key, parts[1]); };
    if (!std::ranges::all_of(sourceRuleOf(made[0])->openFile()->weights(), isTaken)) {
        made.push_back({DropRule{"^" + scope}});
    }
    return made;
}

} // namespace ckptscope
