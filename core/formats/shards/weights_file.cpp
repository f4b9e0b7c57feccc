#include "core/formats/shards/weights_file.h"

#include "core/formats/shards/index.h"
#include "core/formats/table.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace ckptscope {
namespace {

/// A variant or a prefix goes before the last extension: model.safetensors.index.fp16.json.
bool isIndexName(std::string_view name)
{
    return contains(name, ".index") && name.ends_with(".json");
}

bool isSideFile(const std::string& name)
{
    static const RE2 pattern(
        R"((optimizer|pytorch_optim|scheduler|lr_scheduler|scaler|rng_state|random_states|sampler|)"
        R"(training_args|data\.pt|\.).*)");
    return RE2::FullMatch(name, pattern);
}

} // namespace

std::optional<std::string> findIndexOfShard(const Folder& folder, const std::string& file)
{
    std::vector<std::string> names;
    try {
        names = folder.list();
    } catch (const Error&) {
        return std::nullopt; // a file can be readable in a folder that cannot be listed
    }
    for (const std::string& name : names) {
        if (!isIndexName(name) || name == file || !folder.hasFile(name)) {
            continue;
        }
        try {
            const SourcePtr index = folder.open(name);
            const std::string text = decodeText(index->readAll(limits::jsonBytes));
            if (std::ranges::count(parseShardIndex(text, index->name()).files, file) > 0) {
                return name;
            }
        } catch (const Error&) {
            // A broken index matters only to a file that looks like one of its shards.
            if (loneShardWarning(file)) {
                throw;
            }
        }
    }
    return std::nullopt;
}

std::vector<std::string> likelyShardsOf(const Folder& folder, std::string_view index)
{
    static const RE2 pattern(R"((.*)(\.\w+)\.index\.json)");
    std::string stem;
    std::string ending;
    if (!RE2::FullMatch(index, pattern, &stem, &ending)) {
        return {};
    }
    const RE2 shard(RE2::QuoteMeta(stem) + R"(-\d{5}-of-\d+)" + RE2::QuoteMeta(ending));
    std::vector<std::string> names = folder.list();
    std::erase_if(names, [&shard](const std::string& name) { return !RE2::FullMatch(name, shard); });
    return names;
}

std::optional<std::string> loneShardWarning(const std::string& file)
{
    static const RE2 pattern(R"(.*-(?:\d{5}-of-(\d{5,6})|\d{5})\.(?:\w+\.)?(?:bin|safetensors))");
    std::string total;
    if (!RE2::FullMatch(file, pattern, &total) || parseNatural(total) == 1) {
        return std::nullopt;
    }
    return "By its name this is one shard of several, but no index beside it names it: this is not the whole model";
}

bool isLoadedBefore(std::string_view first, std::string_view second)
{
    const auto* place = std::ranges::find(standardWeightsNames, second);
    return place != standardWeightsNames.end() && std::ranges::find(standardWeightsNames, first) < place;
}

bool isPretrainedWeightsName(std::string_view name)
{
    return name.ends_with(".safetensors") || isIndexName(name) || (name.ends_with(".bin") && contains(name, "_model"));
}

std::optional<std::string> findStandardWeightsFile(const Folder& folder)
{
    // Listed names and not hasFile, so that a dangling link is reported instead of skipped.
    const std::vector<std::string> names = folder.list();
    const auto* found = std::ranges::find_first_of(standardWeightsNames, names);
    return found == standardWeightsNames.end() ? std::nullopt : std::optional<std::string>(*found);
}

std::optional<std::string> findWeightsFile(const Folder& folder)
{
    if (auto standard = findStandardWeightsFile(folder)) {
        return standard;
    }
    const std::vector<std::string> names = folder.list();
    for (const bool wantIndex : {true, false}) {
        std::vector<std::string> found;
        std::ranges::copy_if(names, std::back_inserter(found), [&](const std::string& name) {
            return (wantIndex ? isIndexName(name) : hasTensorFileEnding(name)) && !isSideFile(name) &&
                   folder.hasFile(name);
        });
        if (found.size() == 1) {
            return found.front();
        }
        if (!found.empty() &&
            std::ranges::all_of(found, [](const auto& name) { return loneShardWarning(name).has_value(); })) {
            throw Error(ErrorKind::NotFound, folder.path(),
                        fmt::format("it holds shards ({}), but their index is absent", listSome(found, 2)),
                        "Download or copy the .index.json file too");
        }
        if (!found.empty()) {
            throw Error(ErrorKind::BadArgument, folder.path(), "it holds several checkpoints: " + listSome(found, 8),
                        "Open the one that you mean");
        }
    }
    return std::nullopt;
}

} // namespace ckptscope
