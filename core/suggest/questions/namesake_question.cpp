// Keys that keep their name, among look-alikes that show that the name may mean another module.

#include "core/suggest/pairing/pairing.h"
#include "core/suggest/questions/matched_keys.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

/// The name of a key's module, or of a scope around it, and the text on either side.
struct Spot {
    std::string_view before;
    std::string_view name;
    /// Empty for the module, whose tensors may be spelt in other ways.
    std::string_view after{};

    bool isNamedLike(const Spot& other) const { return name == other.name && after == other.after; }
};

/// From the module outwards. Those beyond the key's start have no name.
using Spots = std::array<Spot, 4>;

Spots spotsOf(std::string_view key)
{
    Spots spots;
    std::string_view name = moduleName(key);
    for (size_t depth = 0; depth < spots.size() && !name.empty(); ++depth) {
        const std::string_view before = key.substr(0, static_cast<size_t>(name.data() - key.data()));
        spots.at(depth) = {before, name, depth == 0 ? std::string_view() : key.substr(before.size() + name.size())};
        name = before.empty() ? before : lastSegment(before.substr(0, before.size() - 1));
    }
    return spots;
}

bool isMainTensor(std::string_view key, const Recipe& tensor)
{
    const std::string_view role = Lexicon::get().roleOf(lastSegment(key));
    return (role.empty() || role == "weight") && tensor.hasShape() && !tensor.shape().empty() && !isStale(key, tensor);
}

/// The modules and scopes of one side that match no namesake.
class Strangers {
public:
    /// `partner` is the key that it matches, if any.
    void add(std::string_view key, const Recipe& tensor, std::string_view partner)
    {
        if (key == partner || !isMainTensor(key, tensor)) {
            return;
        }
        const Spots own = spotsOf(key);
        const Spots other = spotsOf(partner);
        for (size_t depth = 0; depth < own.size(); ++depth) {
            if (const Spot& spot = own.at(depth);
                !spot.name.empty() && !spot.isNamedLike(other.at(depth)) && !parseNatural(spot.name)) {
                m_bySurroundings[{spot.before, spot.after}].emplace_back(spot.name, &tensor);
            }
        }
    }

    bool isEmpty() const { return m_bySurroundings.empty(); }

    std::vector<std::string_view> beside(const Spot& spot, const Shape& shape) const
    {
        std::vector<std::string_view> names;
        if (const auto found = m_bySurroundings.find({spot.before, spot.after}); found != m_bySurroundings.end()) {
            for (const auto& [name, tensor] : found->second) {
                if (tensor->shape() == shape && name != spot.name) {
                    names.push_back(name);
                }
            }
        }
        return names;
    }

private:
    std::map<std::pair<std::string_view, std::string_view>, std::vector<std::pair<std::string_view, const Recipe*>>>
        m_bySurroundings;
};

/// Whether a name says what its module does, as q_proj does, and not just where it stands.
bool namesItsPart(const Meaning& meaning)
{
    if (meaning.has("norm")) {
        return meaning.has("q") || meaning.has("k") || meaning.has("v");
    }
    return !meaning.isConvention &&
           std::ranges::any_of(std::array{"q", "k", "v", "gate", "up", "down", "embed", "head", "class", "position",
                                          "self", "cross", "encoder", "decoder", "text", "vision", "audio"},
                               [&meaning](const char* idea) { return meaning.has(idea); });
}

/// The look-alike that `name` could be on the other side; empty if there is none.
std::string_view rivalOf(MatchedKeys& keys, std::string_view name, const std::vector<std::string_view>& saved,
                         const std::vector<std::string_view>& wanted)
{
    if ((saved.empty() && wanted.empty()) || parseNatural(name) || namesItsPart(keys.meaningOf(name))) {
        return {};
    }
    const Meaning& own = keys.meaningOf(name);
    const auto isRival = [&](std::string_view stranger, const std::vector<std::string_view>& others) {
        const Meaning& meaning = keys.meaningOf(stranger);
        // A plain attn may be either self_attn or cross_attn.
        const bool mayBeThisAttention = own.has("attn") && meaning.has("attn") && !own.has("norm");
        const bool isOtherPart = namesItsPart(meaning) && !mayBeThisAttention;
        if (isOtherPart || meaning.has("norm") != own.has("norm")) {
            return false;
        }
        // A norm is named by its place, which one more norm in the layer changes.
        if (others.empty()) {
            return own.has("norm");
        }
        constexpr double clearLead = 0.15;
        return std::ranges::none_of(others, [&](std::string_view other) {
            const Meaning& partner = keys.meaningOf(other);
            return other == stranger || similarity(meaning, partner) - clearLead >
                                            std::max(similarity(meaning, own), similarity(own, partner));
        });
    };
    for (const auto& [strangers, others] : {std::pair(&saved, &wanted), std::pair(&wanted, &saved)}) {
        for (const std::string_view stranger : *strangers) {
            if (isRival(stranger, *others)) {
                return stranger;
            }
        }
    }
    return {};
}

} // namespace

void askAboutNamesakes(MatchedKeys& keys)
{
    const Plan& plan = keys.plan();
    Strangers saved;
    Strangers wanted;
    for (const Target& target : plan.targets) {
        wanted.add(target.key, *target.expected, target.sources.empty() ? std::string_view() : keys.savedKey(target));
    }
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        const std::vector<size_t>& targets = plan.sources[source].targets;
        saved.add(plan.sourceKey(source), *plan.checkpoint->weights()[source].tensor,
                  targets.empty() ? std::string_view() : plan.targets[targets[0]].key);
    }
    if (saved.isEmpty() && wanted.isEmpty()) {
        return;
    }
    std::set<std::string_view> modules;
    std::pair<std::string_view, std::string_view> example;
    const Lexicon& lexicon = Lexicon::get();
    for (const size_t index : keys.all()) {
        const Target& target = plan.targets[index];
        const Shape& shape = target.tensor->shape();
        const Spots from = isMainTensor(target.key, *target.tensor) ? spotsOf(keys.savedKey(target)) : Spots();
        const Spots to = spotsOf(target.key);
        for (size_t depth = 0;
             depth < to.size() && !to.at(depth).name.empty() && from.at(depth).isNamedLike(to.at(depth)); ++depth) {
            const std::string_view name = to.at(depth).name;
            const std::string_view rival =
                rivalOf(keys, name, saved.beside(from.at(depth), shape), wanted.beside(to.at(depth), shape));
            if (!rival.empty()) {
                example = modules.empty() ? std::pair(name, rival) : example;
                modules.insert(lexicon.moduleOf(target.key));
            }
        }
    }
    if (!modules.empty()) {
        // A bias shares the doubt about its weight.
        std::vector<size_t> targets;
        std::ranges::copy_if(keys.all(), std::back_inserter(targets),
                             [&](size_t index) { return modules.contains(lexicon.moduleOf(plan.targets[index].key)); });
        keys.ask(Cause::OtherMeaning,
                 fmt::format("These match by name, but only one side has '{}' beside '{}', with the same shape, so the "
                             "same name may mean different modules on the two sides; check them against the code",
                             example.second, example.first),
                 std::move(targets), {leaving()});
    }
}

} // namespace ckptscope::suggest
