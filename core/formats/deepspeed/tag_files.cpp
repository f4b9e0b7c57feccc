#include "core/formats/deepspeed/tag_files.h"

#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::deepspeed {

TagFiles::TagFiles(const Folder& folder)
{
    static const RE2 model(R"((zero_pp_rank_\d+_)?mp_rank_(\d{1,6})_model_states\.pt)");
    static const RE2 optimizer(R"((bf16_)?zero_pp_rank_(\d{1,6})_?mp_rank_(\d{1,6})_?optim_states\.pt)");
    static const RE2 layer(R"(layer_(\d{1,6})(?:-model_(\d{1,6}))?-model_states\.pt)");
    static const RE2 expert(R"((?:layer_\d+_)?expert_\d+_mp_rank_00_model_states\.pt)");

    std::vector<std::string> names = folder.list();
    std::ranges::sort(names, naturalLess);
    for (const std::string& name : names) {
        std::string text;
        int64_t number = 0;
        int64_t part = 0;
        if (RE2::FullMatch(name, model, &text, &part)) {
            isStage3 = isStage3 || !text.empty();
            parts = std::max(parts, part + 1);
        } else if (RE2::FullMatch(name, optimizer, &text, &number, &part)) {
            hasBf16Prefix = hasBf16Prefix || !text.empty();
            optimizerRanks[part].push_back(number);
        } else if (RE2::FullMatch(name, layer, &number, &text)) {
            layers.push_back({number, parseNatural(text).value_or(0), name});
        } else if (RE2::FullMatch(name, expert)) {
            experts.push_back(name);
        }
    }
    isUniversal = optimizerRanks.empty() && folder.hasFolder("zero");
}

void TagFiles::foldSequenceRanks(int64_t count)
{
    std::vector<int64_t> ranks;
    for (const auto& [part, own] : optimizerRanks) {
        ranks.insert(ranks.end(), own.begin(), own.end());
    }
    optimizerRanks.clear();
    if (!ranks.empty()) {
        optimizerRanks[0] = std::move(ranks);
    }
    sequenceRanks = count;
    parts = 1;
}

std::string TagFiles::modelStates(int64_t part, int64_t rank) const
{
    return fmt::format("{}mp_rank_{:02}_model_states.pt", isStage3 ? fmt::format("zero_pp_rank_{}_", rank) : "",
                       part + rank % sequenceRanks);
}

std::string TagFiles::optimizerStates(int64_t part, int64_t rank) const
{
    return fmt::format("{}zero_pp_rank_{}_mp_rank_{:02}_optim_states.pt", hasBf16Prefix ? "bf16_" : "", rank,
                       part + rank % sequenceRanks);
}

std::string expertFile(int64_t layer, int64_t expert)
{
    return fmt::format("layer_{}_expert_{}_mp_rank_00_model_states.pt", layer, expert);
}

std::string layerFile(int64_t number)
{
    return fmt::format("layer_{:02}-model_states.pt", number);
}

bool isRankFile(const std::string& name)
{
    static const RE2 pattern(R"((.*mp_rank_\d+_(model|optim)|layer_\d+(-model_\d+)?-model)_states\.pt)");
    return RE2::FullMatch(name, pattern);
}

bool isTagFolder(const Folder& folder)
{
    return std::ranges::any_of(folder.list(), isRankFile);
}

} // namespace ckptscope::deepspeed
