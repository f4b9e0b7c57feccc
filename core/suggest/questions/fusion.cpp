#include "core/suggest/questions/fusion.h"

#include "core/suggest/fixes/regroup_writer.h"
#include "core/text/strings.h"

#include <algorithm>

namespace ckptscope::suggest {
namespace {

Regroup stepFor(const Fusion& fusion, bool splits)
{
    const auto scopeAround = [](std::string_view key) { return parentPath(Lexicon::get().moduleOf(key)); };
    std::string_view scope = scopeAround(fusion.whole);
    for (const Fusion::Part& part : fusion.parts) {
        scope = widenedToHold(scope, scopeAround(part.key));
    }
    const auto patternOf = [scope](std::string_view key) {
        return escapePattern(key.substr(scope.empty() ? 0 : scope.size() + 1));
    };
    Keys parts;
    Keys patterns;
    Shape sizes;
    for (const auto& [key, size] : fusion.parts) {
        parts.push_back(key);
        patterns.push_back(patternOf(key));
        sizes.push_back(size);
    }
    if (std::ranges::count(sizes, sizes[0]) == std::ssize(sizes)) {
        sizes.clear();
    }
    const Keys whole{fusion.whole};
    const Keys wholePattern{patternOf(fusion.whole)};
    const Rule split{SplitRule{.dim = fusion.dim, .sizes = sizes, .groups = fusion.groups}};
    const Rule join{JoinRule{.dim = fusion.dim, .groups = fusion.groups}};
    return splits ? Regroup{split, std::string(scope), wholePattern, patterns, whole, parts}
                  : Regroup{join, std::string(scope), patterns, wholePattern, parts, whole};
}

Rules rulesForSteps(const std::vector<Fusion>& fusions, bool splits, Keys& names)
{
    // One rule cannot serve two sets of sizes, as the model need not have the parts to take them from.
    std::vector<std::vector<Regroup>> kinds;
    for (const Fusion& fusion : fusions) {
        Regroup step = stepFor(fusion, splits);
        const auto same = std::ranges::find(kinds, step.kind, [](const auto& steps) { return steps[0].kind; });
        (same == kinds.end() ? kinds.emplace_back() : *same).push_back(std::move(step));
    }
    Rules rules;
    for (std::vector<Regroup>& steps : kinds) {
        std::ranges::move(writeRegroups(std::move(steps), names), std::back_inserter(rules));
    }
    return rules;
}

std::vector<std::string> partsMeantBy(std::string_view name)
{
    const Meaning meaning = Lexicon::get().meaningOf(name);
    std::vector<std::string> parts;
    for (const char* part : {"q", "k", "v", "gate", "up"}) {
        if (meaning.has(part)) {
            parts.emplace_back(part);
        }
    }
    return parts;
}

} // namespace

std::vector<std::string> partsNamedBy(std::string_view name)
{
    std::vector<std::string> parts;
    const std::string lower = lowerCase(name);
    for (const std::string_view word : split(lower, '_')) {
        const std::string_view letters = word.substr(word.starts_with('w') ? 1 : 0);
        if (word == "gate" || word == "up") {
            parts.emplace_back(word);
        } else if (letters.find_first_not_of("qkv") == std::string_view::npos) {
            std::ranges::transform(letters, std::back_inserter(parts), [](char each) { return std::string(1, each); });
        } else {
            std::ranges::move(partsMeantBy(word), std::back_inserter(parts));
        }
    }
    return parts.empty() ? partsMeantBy(name) : parts;
}

std::string passingKey(std::string_view key, std::string_view name)
{
    const std::string_view module = Lexicon::get().moduleOf(key);
    return joinPath(module, name).append(key.substr(module.size()));
}

Rules splitting(const std::vector<Fusion>& fusions, Keys& names)
{
    return rulesForSteps(fusions, true, names);
}

Rules joining(const std::vector<Fusion>& fusions, Keys& names)
{
    return rulesForSteps(fusions, false, names);
}

FusedAttention::FusedAttention(MatchedKeys& keys) : m_keys(keys)
{
    for (const size_t index : keys.all()) {
        const Target& target = keys.plan().targets[index];
        const Meaning& meaning = keys.meaningOf(moduleName(target.key));
        // A state-space layer has an in_proj too.
        if (meaning.has("q") && meaning.has("v") && !target.tensor->shape().empty() &&
            (!meaning.has("'in_proj") || keys.meaningOf(target.key).has("attn"))) {
            m_targets.push_back(index);
            m_tensors.emplace(target.key, target.tensor.get());
        }
    }
}

std::optional<Fusion> FusedAttention::fusionOf(size_t target) const
{
    const Target& fused = m_keys.plan().targets[target];
    const Shape& shape = fused.tensor->shape();
    const auto dimOf = [](const Shape& each) -> size_t { return each.size() == 2 && each[1] > each[0] ? 1 : 0; };
    const int64_t length = shape[dimOf(shape)];

    // Without a config, q is taken to be as wide as the input.
    constexpr std::string_view bias = "bias";
    const auto weight = m_tensors.find(
        fused.key.ends_with(bias) ? fused.key.substr(0, fused.key.size() - bias.size()) + "weight" : fused.key);
    const Shape& matrix = weight == m_tensors.end() ? shape : weight->second->shape();
    const int64_t width = matrix.size() > 1 ? matrix[1 - dimOf(matrix)] : 0;
    int64_t shared = width < length && length < 3 * width ? (length - width) / 2 : length / 3;
    bool fits = length == 3 * shared || length == width + (2 * shared);
    if (const auto counts = m_keys.headsAt(fused.key)) {
        shared = counts->keyValueHeads * counts->headSize;
        fits = length == (counts->heads * counts->headSize) + (2 * shared);
    }
    if (!fits || shared == 0) {
        return std::nullopt;
    }
    return Fusion{fused.key,
                  {{passingKey(fused.key, "q"), length - (2 * shared)},
                   {passingKey(fused.key, "k"), shared},
                   {passingKey(fused.key, "v"), shared}},
                  static_cast<int64_t>(dimOf(shape))};
}

int64_t guessedGroups(int64_t rows)
{
    return std::max<int64_t>(rows % 128 == 0 ? rows / 128 : rows % 64 == 0 ? rows / 64 : 1, 1);
}

bool isRegrouped(const Target& target)
{
    for (const Stage* stage = stageWith<op::Cut, op::Concat>(target.stage); stage;
         stage = stageWith<op::Cut, op::Concat>(stage->inputs[0])) {
        const auto* cut = std::get_if<op::Cut>(stage->operation.get());
        if ((cut ? cut->groups : std::get<op::Concat>(*stage->operation).groups) > 1) {
            return true;
        }
    }
    return false;
}

} // namespace ckptscope::suggest
