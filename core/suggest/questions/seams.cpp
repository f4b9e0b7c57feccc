#include "core/suggest/questions/seams.h"

#include <algorithm>
#include <numeric>

namespace ckptscope::suggest {
namespace {

/// What the tensor was called when it was saved, or when a rule last cut or joined it.
std::string_view nameAtBirth(const StagePtr& last)
{
    const Stage* stage = stageWith<op::Cut, op::Concat>(last);
    if (!stage) {
        for (stage = last.get(); !stage->inputs.empty();) {
            stage = stage->inputs[0].get();
        }
    }
    return moduleName(stage->key);
}

Seam seamOfJoin(size_t index, const Target& target, const Stage& stage)
{
    const auto& join = std::get<op::Concat>(*stage.operation);
    Seam seam{{index}, moduleName(target.key)};
    Fusion fusion{target.key, {}, static_cast<int64_t>(join.dim), join.groups};
    for (const StagePtr& input : stage.inputs) {
        const std::string_view name = seam.partNames.emplace_back(nameAtBirth(input));
        fusion.parts.push_back({passingKey(target.key, name), input->tensor->shape()[join.dim]});
    }
    const std::set<std::string_view> distinct(seam.partNames.begin(), seam.partNames.end());
    if (stage.tensor == target.tensor && distinct.size() == fusion.parts.size()) {
        seam.fusion = std::move(fusion);
    }
    return seam;
}

/// The targets that are cut from one tensor, each with the stage that cuts it, by where they start.
using Pieces = std::map<int64_t, std::pair<size_t, const Stage*>>;

Seam seamOfCut(const Plan& plan, const Pieces& pieces)
{
    const auto& [firstTarget, first] = pieces.begin()->second;
    const auto& cut = std::get<op::Cut>(*first->operation);
    Seam seam{.wholeName = nameAtBirth(first->inputs[0]), .isCut = true};
    Fusion fusion{passingKey(plan.targets[firstTarget].key, "joined"), {}, static_cast<int64_t>(cut.dim), cut.groups};
    int64_t unchanged = 0;
    for (const auto& [start, piece] : pieces) {
        const auto& [index, stage] = piece;
        const Target& target = plan.targets[index];
        seam.targets.push_back(index);
        seam.partNames.push_back(moduleName(target.key));
        fusion.parts.push_back({target.key, stage->tensor->shape()[cut.dim]});
        unchanged += stage->tensor == target.tensor ? fusion.parts.back().size : 0;
    }
    if (unchanged == first->inputs[0]->tensor->shape()[cut.dim]) {
        seam.fusion = std::move(fusion);
    }
    return seam;
}

} // namespace

std::vector<Seam> seamsOf(const MatchedKeys& keys)
{
    std::vector<Seam> seams;
    std::vector<Pieces> cuts;
    std::unordered_map<const Recipe*, size_t> places;
    for (const size_t index : keys.ported()) {
        const Target& target = keys.plan().targets[index];
        const Stage* stage = stageWith<op::Cut, op::Concat>(target.stage);
        if (const auto* cut = stage ? std::get_if<op::Cut>(stage->operation.get()) : nullptr) {
            const auto [place, isNew] = places.try_emplace(stage->inputs[0]->tensor.get(), cuts.size());
            (isNew ? cuts.emplace_back() : cuts[place->second]).try_emplace(cut->start, index, stage);
        } else if (stage) {
            seams.push_back(seamOfJoin(index, target, *stage));
        }
    }
    for (const Pieces& pieces : cuts) {
        seams.push_back(seamOfCut(keys.plan(), pieces));
    }
    return seams;
}

std::vector<size_t> namedOrderOf(const Seam& seam)
{
    const std::vector<std::string> named = partsNamedBy(seam.wholeName);
    std::vector<size_t> places;
    std::vector<std::pair<ptrdiff_t, size_t>> ranked;
    for (size_t place = 0; place < seam.partNames.size() && named.size() > 1; ++place) {
        const std::vector<std::string> own = partsNamedBy(seam.partNames[place]);
        if (const auto found = own.empty() ? named.end() : std::ranges::find(named, own[0]); found != named.end()) {
            places.push_back(place);
            ranked.emplace_back(found - named.begin(), place);
        }
    }
    std::ranges::sort(ranked);
    std::vector<size_t> order(seam.partNames.size());
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = 0; i < places.size(); ++i) {
        order[places[i]] = ranked[i].second;
    }
    return order;
}

} // namespace ckptscope::suggest
