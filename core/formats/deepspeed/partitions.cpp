#include "core/formats/deepspeed/partitions.h"

#include "core/io/checked.h"
#include "core/tensor/pieces.h"
#include "core/tensor/transforms.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::deepspeed {
namespace {

Error misfit(int64_t held, int64_t needed)
{
    return {ErrorKind::Damaged,
            {},
            fmt::format("they hold {} elements where the parameters need {}, so they may come from different saves",
                        held, needed)};
}

struct ExpertName {
    /// Up to and including "deepspeed_experts.".
    std::string layer;
    int64_t number = 0;
    std::string rest;
};

std::optional<ExpertName> parseExpertName(const std::string& name)
{
    constexpr std::string_view marker = "deepspeed_experts.";
    const size_t at = name.find(marker);
    const size_t start = at + marker.size();
    const size_t end = at == std::string::npos ? at : name.find('.', start);
    const auto number = end == std::string::npos ? std::nullopt : parseNatural(name.substr(start, end - start));
    return number ? std::optional(ExpertName{name.substr(0, start), *number, name.substr(end)}) : std::nullopt;
}

/// The shapes name only rank 0's experts, so they tell how many each rank has.
std::map<std::string, int64_t> localExpertCounts(const ParameterGroups& groups)
{
    std::map<std::string, int64_t> counts;
    for (const auto& group : groups) {
        for (const Parameter& parameter : group) {
            if (const auto expert = parseExpertName(parameter.name)) {
                counts[expert->layer] = std::max(counts[expert->layer], checkedAdd(expert->number, 1));
            }
        }
    }
    return counts;
}

void cutGroup(const std::vector<Parameter>& group, const Shape& paddings, const std::vector<Tensor>& parts,
              std::vector<NamedTensor>& masters)
{
    if (paddings.size() != group.size() || std::ranges::any_of(paddings, [](int64_t each) { return each < 0; })) {
        throw damaged({}, "their param_alignment_paddings do not fit the parameters");
    }
    const Tensor flat = concatenated(parts, 0);
    Shape offsets;
    int64_t needed = 0;
    for (size_t i = 0; i < group.size(); ++i) {
        offsets.push_back(needed);
        needed = checkedAdd(needed, checkedAdd(elementCount(group[i].shape), paddings[i]));
    }
    // A group is padded to a multiple of twice its ranks.
    if (flat->count() < needed || flat->count() - needed >= 2 * std::ssize(parts)) {
        throw misfit(flat->count(), needed);
    }
    for (size_t i = 0; i < group.size(); ++i) {
        const auto& [name, shape] = group[i];
        masters.push_back({name, reshaped(sliced(flat, 0, offsets[i], elementCount(shape)), shape)});
    }
}

} // namespace

std::vector<NamedTensor> joinStage2(const ParameterGroups& groups, const std::vector<RankShare>& shares, bool dataFirst)
{
    const int64_t ranks = std::ssize(shares);
    std::vector<NamedTensor> masters;
    std::map<std::string, int64_t> localExperts = localExpertCounts(groups);
    if (std::ranges::any_of(shares, [&](const RankShare& share) { return share.groups.size() != groups.size(); })) {
        throw Error(ErrorKind::Damaged, {},
                    fmt::format("they do not all hold {}", counted(std::ssize(groups), "group")));
    }
    for (size_t index = 0; index < groups.size(); ++index) {
        const std::vector<int64_t>& counts = shares[0].partitionCounts;
        const int64_t holders = counts.size() == groups.size() ? counts[index] : ranks;
        const bool isExpertGroup = !groups[index].empty() && parseExpertName(groups[index][0].name);
        if (holders < 1 || ranks % holders != 0 || (holders < ranks && !isExpertGroup)) {
            throw Error(ErrorKind::Unsupported, {},
                        fmt::format("a group is split over {} of {} ranks in an unknown way", holders, ranks));
        }
        // Each expert rank has its own experts, split over its own data-parallel ranks.
        const int64_t expertRanks = ranks / holders;
        for (int64_t expertRank = 0; expertRank < expertRanks; ++expertRank) {
            std::vector<Tensor> parts(holders);
            for (int64_t holder = 0; holder < holders; ++holder) {
                parts[holder] =
                    shares[dataFirst ? expertRank * holders + holder : holder * expertRanks + expertRank].groups[index];
            }
            std::vector<Parameter> group = groups[index];
            for (Parameter& parameter : group) {
                if (const auto expert = parseExpertName(parameter.name)) {
                    const int64_t number =
                        checkedAdd(checkedMultiply(expertRank, localExperts[expert->layer]), expert->number);
                    parameter.name = expert->layer + std::to_string(number) + expert->rest;
                }
            }
            const std::vector<Shape>& paddings = shares[0].paddings;
            cutGroup(group, index < paddings.size() ? paddings[index] : Shape(group.size(), 0), parts, masters);
        }
    }
    return masters;
}

std::vector<NamedTensor> joinStage3(const ParameterGroups& groups, const std::vector<RankShare>& shares)
{
    const int64_t ranks = std::ssize(shares);
    const auto shareOf = [ranks](const Shape& shape) { return dividedUp(elementCount(shape), ranks); };
    int64_t needed = 0;
    for (const auto& group : groups) {
        for (const Parameter& parameter : group) {
            needed = checkedAdd(needed, shareOf(parameter.shape));
        }
    }
    // The stored tensors are sub-groups, which need not line up with the groups.
    std::vector<Tensor> vectors;
    for (const RankShare& share : shares) {
        vectors.push_back(concatenated(share.groups, 0));
        if (vectors.back()->count() != needed) {
            throw misfit(vectors.back()->count(), needed);
        }
    }
    std::vector<NamedTensor> masters;
    int64_t offset = 0;
    for (const auto& group : groups) {
        for (const auto& [name, shape] : group) {
            const int64_t length = shareOf(shape);
            std::vector<Tensor> parts;
            std::ranges::transform(vectors, std::back_inserter(parts),
                                   [&](const Tensor& vector) { return sliced(vector, 0, offset, length); });
            masters.push_back({name, joinPadded(parts, shape)});
            offset += length;
        }
    }
    return masters;
}

std::vector<NamedTensor> joinByFragments(const std::vector<RankShare>& shares)
{
    std::map<std::string, std::vector<Tensor>> parts;
    for (const RankShare& share : shares) {
        if (share.fragments.size() != share.groups.size()) {
            throw Error(ErrorKind::Unsupported, {}, "nothing records which parameters their partitions hold");
        }
        for (size_t group = 0; group < share.groups.size(); ++group) {
            for (const auto& [name, start, count] : share.fragments[group]) {
                parts[name].push_back(sliced(share.groups[group], 0, start, count));
            }
        }
    }
    std::vector<NamedTensor> masters;
    masters.reserve(parts.size());
    for (const auto& [name, fragments] : parts) {
        masters.push_back({name, concatenated(fragments, 0)});
    }
    return masters;
}

Tensor joinPadded(const std::vector<Tensor>& parts, const Shape& shape)
{
    return reshaped(sliced(concatenated(parts, 0), 0, 0, elementCount(shape)), shape);
}

} // namespace ckptscope::deepspeed
