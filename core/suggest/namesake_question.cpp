// Keys that keep their name, among look-alikes that show that the name may mean another module.

#include "core/suggest/matched_keys.h"
#include "core/suggest/outline.h"
#include "core/suggest/pairing.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

/// The scope that a key's module lies in.
std::string_view scopeAroundModule(std::string_view key)
{
    const std::string_view name = moduleName(key);
    return name.empty() ? name : key.substr(0, static_cast<size_t>(name.data() - key.data()));
}

/// The names of the modules that do not match a namesake, by their scope and the elements of their weight.
class Strangers {
public:
    void add(std::string_view key, const Recipe& tensor)
    {
        const std::string_view role = Lexicon::get().roleOf(lastSegment(key));
        if ((role.empty() || role == "weight") && tensor.hasShape() && !tensor.shape().empty() &&
            !isStale(key, tensor)) {
            m_byScope[scopeAroundModule(key)].emplace_back(moduleName(key), &tensor);
        }
    }

    bool isEmpty() const { return m_byScope.empty(); }

    std::vector<std::string_view> beside(std::string_view key, const Shape& shape) const
    {
        std::vector<std::string_view> names;
        if (const auto found = m_byScope.find(scopeAroundModule(key)); found != m_byScope.end()) {
            for (const auto& [name, tensor] : found->second) {
                if (tensor->shape() == shape && name != moduleName(key)) {
                    names.push_back(name);
                }
            }
        }
        return names;
    }

private:
    std::unordered_map<std::string_view, std::vector<std::pair<std::string_view, const Recipe*>>> m_byScope;
};

/// Whether a name says what its module does, as q_proj does, and not just where it stands.
bool namesItsPart(const Meaning& meaning)
{
    if (meaning.has("norm")) {
        return meaning.has("q") || meaning.has("k") || meaning.has("v");
    }
    return !meaning.isConvention &&
           std::ranges::any_of(std::array{"q", "k", "v", "gate", "up", "down", "embed", "head", "class", "position"},
                               [&meaning](const char* idea) { return meaning.has(idea); });
}

/// The look-alike that `name` could be on the other side; empty if there is none.
std::string_view rivalOf(MatchedKeys& keys, std::string_view name, const std::vector<std::string_view>& saved,
                         const std::vector<std::string_view>& wanted)
{
    const Meaning& own = keys.meaningOf(name);
    if (namesItsPart(own) || templateOf(name) == "#") {
        return {};
    }
    const auto isRival = [&](std::string_view stranger, const std::vector<std::string_view>& others) {
        const Meaning& meaning = keys.meaningOf(stranger);
        if (namesItsPart(meaning) || meaning.has("norm") != own.has("norm")) {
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
    std::vector<size_t> namesakes;
    std::vector<bool> hasNamesake(plan.sources.size());
    for (size_t index = 0; index < plan.targets.size(); ++index) {
        const Target& target = plan.targets[index];
        if (target.sources.empty() || moduleName(keys.savedKey(target)) != moduleName(target.key)) {
            wanted.add(target.key, *target.expected);
            continue;
        }
        std::ranges::for_each(target.sources, [&](size_t source) { hasNamesake[source] = true; });
        if (target.status == Status::Matched) {
            namesakes.push_back(index);
        }
    }
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        if (!hasNamesake[source]) {
            saved.add(plan.sourceKey(source), *plan.checkpoint->weights()[source].tensor);
        }
    }
    if (saved.isEmpty() && wanted.isEmpty()) {
        return;
    }
    // A bias shares the doubt about its weight.
    std::set<std::string_view> modules;
    std::pair<std::string_view, std::string_view> example;
    const Lexicon& lexicon = Lexicon::get();
    for (const size_t index : namesakes) {
        const Target& target = plan.targets[index];
        const Shape& shape = target.tensor->shape();
        const std::string_view name = moduleName(target.key);
        const auto from = saved.beside(keys.savedKey(target), shape);
        const auto to = wanted.beside(target.key, shape);
        const std::string_view role = lexicon.roleOf(lastSegment(target.key));
        if ((from.empty() && to.empty()) || (!role.empty() && role != "weight")) {
            continue;
        }
        if (const std::string_view rival = rivalOf(keys, name, from, to); !rival.empty()) {
            example = modules.empty() ? std::pair(name, rival) : example;
            modules.insert(lexicon.moduleOf(target.key));
        }
    }
    if (!modules.empty()) {
        std::erase_if(namesakes,
                      [&](size_t index) { return !modules.contains(lexicon.moduleOf(plan.targets[index].key)); });
        keys.ask(Cause::OtherMeaning,
                 fmt::format("These match by name, but only one side has '{}' beside '{}', with the same shape, so "
                             "one name may mean two modules; check them against the code",
                             example.second, example.first),
                 std::move(namesakes), {leaving()});
    }
}

} // namespace ckptscope::suggest
