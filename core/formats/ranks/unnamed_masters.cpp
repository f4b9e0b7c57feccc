#include "core/formats/ranks/unnamed_masters.h"

#include "core/tensor/masters.h"
#include "core/tensor/pieces.h"
#include "core/tensor/transforms.h"
#include "core/text/wording.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace ckptscope {
namespace {

constexpr int64_t samplePlaces = 8;

/// The floating weights in order, with a tied one once.
class Candidates {
public:
    explicit Candidates(const StateDict& state)
    {
        std::unordered_set<const Recipe*> seen;
        for (NamedTensor& weight : state.weights()) {
            const Recipe& tensor = *weight.tensor;
            if (isFloat(tensor.dtype()) && !isFloat8(tensor.dtype()) && tensor.presence() == Presence::Stored &&
                tensor.count() > 0 && seen.insert(&tensor).second) {
                m_samples.push_back(sampleOf(tensor, samplePlaces));
                m_weights.push_back(std::move(weight));
            }
        }
    }

    const std::vector<NamedTensor>& weights() const { return m_weights; }

    /// Those that a master rounds to, in order.
    std::vector<size_t> fitting(const Recipe& master) const
    {
        std::map<DType, std::vector<float>> rounded;
        std::vector<size_t> found;
        for (size_t i = 0; i < m_weights.size(); ++i) {
            const Recipe& weight = *m_weights[i].tensor;
            if (weight.shape() != master.shape()) {
                continue;
            }
            std::vector<float>& sample = rounded[weight.dtype()];
            if (sample.empty()) {
                sample = sampleOf(master, samplePlaces, weight.dtype());
            }
            if (std::ranges::equal(sample, m_samples[i],
                                   [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); })) {
                found.push_back(i);
            }
        }
        return found;
    }

private:
    std::vector<NamedTensor> m_weights;
    std::vector<std::vector<float>> m_samples;
};

/// For each master of a group, the weights that it could belong to.
using Choices = std::vector<std::vector<size_t>>;

/// Norms that have hardly moved all round to 1. Order tells them apart: each comes after its predecessor's
/// earliest place and before its successor's latest. A group that cannot be in order is left alone.
void narrowByOrder(Choices& group)
{
    Choices narrowed = group;
    for (size_t i = 1; i < narrowed.size() && !narrowed[i - 1].empty(); ++i) {
        std::erase_if(narrowed[i], [&](size_t weight) { return weight <= narrowed[i - 1].front(); });
    }
    for (size_t i = narrowed.size(); i > 1 && !narrowed[i - 1].empty(); --i) {
        std::erase_if(narrowed[i - 2], [&](size_t weight) { return weight >= narrowed[i - 1].back(); });
    }
    if (std::ranges::none_of(narrowed, &std::vector<size_t>::empty)) {
        group = std::move(narrowed);
    }
}

void narrow(std::vector<Choices>& groups)
{
    for (std::vector<Choices> before; before != groups;) {
        before = groups;
        std::unordered_set<size_t> taken;
        for (Choices& group : groups) {
            narrowByOrder(group);
            for (std::vector<size_t>& choices : group) {
                if (choices.size() == 1 && !taken.insert(choices[0]).second) {
                    choices.clear(); // two masters for one weight
                }
            }
        }
        for (Choices& group : groups) {
            for (std::vector<size_t>& choices : group) {
                if (choices.size() > 1) {
                    std::erase_if(choices, [&taken](size_t weight) { return taken.contains(weight); });
                }
            }
        }
    }
}

/// If no run of weights uses the group up, it is returned whole, and then fits nothing.
std::vector<Tensor> cutFlatGroup(const Tensor& flat, const StateDict& state)
{
    const Candidates candidates(state);
    std::vector<Tensor> masters;
    int64_t offset = 0;
    for (size_t i = 0; i < candidates.weights().size(); ++i) {
        const Recipe& weight = *candidates.weights()[i].tensor;
        if (weight.count() <= flat->count() - offset) {
            const Tensor master = reshaped(sliced(flat, 0, offset, weight.count()), weight.shape());
            if (std::ranges::count(candidates.fitting(*master), i) > 0) {
                masters.push_back(master);
                offset += weight.count();
            }
        }
    }
    return offset == flat->count() ? masters : std::vector{flat};
}

bool isUsable(const Tensor& master)
{
    return master && master->presence() == Presence::Stored && isFloat(master->dtype());
}

} // namespace

MasterGroups readMasterGroups(TorchFile& file, const pickle::Object& groups, const StateDict& state)
{
    MasterGroups result;
    for (const pickle::Object* group : groups.items) {
        const Tensor flat = file.tensors.tensorOf(*group);
        std::vector<Tensor>& masters = result.emplace_back();
        if (flat) {
            masters = isUsable(flat) ? cutFlatGroup(flat, state) : std::vector{flat};
        }
        for (const pickle::Object* master : group->items) {
            masters.push_back(file.tensors.tensorOf(*master));
        }
        std::erase_if(masters, [](const Tensor& master) { return master && master->count() == 0; });
    }
    return result;
}

std::optional<std::string> adoptUnnamedMasters(const MasterGroups& groups, StateDict& state)
{
    if (groups.empty()) {
        return std::nullopt;
    }
    const Candidates candidates(state);
    std::vector<Choices> choices;
    for (const std::vector<Tensor>& group : groups) {
        std::ranges::transform(group, std::back_inserter(choices.emplace_back()), [&](const Tensor& master) {
            return isUsable(master) ? candidates.fitting(*master) : std::vector<size_t>();
        });
    }
    narrow(choices);

    std::unordered_map<const Recipe*, Tensor> masters;
    std::set<std::string> ambiguous;
    for (size_t group = 0; group < groups.size(); ++group) {
        for (size_t i = 0; i < groups[group].size(); ++i) {
            const std::vector<size_t>& places = choices[group][i];
            if (places.empty()) {
                return "The fp32 master weights have no names, and one of them matches none of the 16-bit weights, so "
                       "none is used: the 16-bit weights are widened";
            }
            for (const size_t place : places) {
                const auto& [key, weight] = candidates.weights()[place];
                if (places.size() == 1) {
                    masters[weight.get()] = asMaster(groups[group][i], weight);
                } else {
                    ambiguous.insert(key);
                }
            }
        }
    }
    state.transform([&](const std::string&, const Tensor& weight) {
        return masters.contains(weight.get()) ? masters[weight.get()] : weight;
    });
    if (ambiguous.empty()) {
        return std::nullopt;
    }
    return "These weights are equal in 16 bits, so their unnamed fp32 masters cannot be told apart and they are "
           "widened instead: " +
           listSome(std::vector(ambiguous.begin(), ambiguous.end()));
}

} // namespace ckptscope
