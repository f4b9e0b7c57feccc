#include "core/export/key_changes.h"

#include "core/export/vocabulary.h"
#include "core/remap/lora_keys.h"
#include "core/suggest/outline/lexicon.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <unordered_map>
#include <unordered_set>

namespace ckptscope {
namespace {

/// What the result's keys have at their start in place of the checkpoint's. Each is empty, or ends in a dot.
struct PrefixChange {
    std::string removed;
    std::string added;
};

PrefixChange prefixChangeBetween(const std::string& before, const std::string& after)
{
    const std::string first = "." + before;
    const std::string second = "." + after;
    const size_t start = first.find('.', first.size() - sharedSuffixLength(first, second));
    const size_t shared = start == std::string::npos ? 0 : first.size() - start - 1;
    return {before.substr(0, before.size() - shared), after.substr(0, after.size() - shared)};
}

/// Whether it describes several networks, as of a text and a vision tower.
bool hasSeveralParts(const Json& config)
{
    return member(config, "is_encoder_decoder") == true ||
           std::ranges::any_of(config, [](const Json& part) { return part.contains("model_type"); });
}

/// The scopes of a key that end in a number: "layers.3" and "layers.3.experts.0".
std::vector<std::string_view> numberedScopesOf(std::string_view key)
{
    std::vector<std::string_view> scopes;
    for (std::string_view scope = parentPath(key); !scope.empty(); scope = parentPath(scope)) {
        if (parseNatural(lastSegment(scope))) {
            scopes.push_back(scope);
        }
    }
    return scopes;
}

class KeyComparison {
public:
    KeyComparison(const Plan& plan, const Json& config) : m_plan(plan), m_config(config)
    {
        for (const auto& [key, tensor] : plan.checkpoint->base().weights()) {
            m_before.emplace(withoutWrappers(key), tensor.get());
        }
        noteDecoded();
        const auto moved = std::ranges::find_if(plan.targets, [this](const Target& target) {
            return !target.sources.empty() && !m_before.contains(withoutWrappers(target.key));
        });
        if (moved != plan.targets.end()) {
            m_prefix =
                prefixChangeBetween(withoutWrappers(plan.sourceKey(moved->sources[0])), withoutWrappers(moved->key));
        }
        if (!isWrapperPrefix()) {
            m_prefix = {};
        }
    }

    KeyChanges run()
    {
        for (const Target& target : m_plan.targets) {
            compare(target);
        }
        compareDepth();
        for (const auto& [key, size] : m_unchangedVocabularies) {
            if (m_changes.vocabularies.contains(size)) {
                note(fmt::format("'{}' keeps its {} tokens while other tensors do not", key, size));
            }
        }
        return m_changes;
    }

private:
    /// The config describes the weights that codes stand for, whatever the codes' own names and shapes.
    void noteDecoded()
    {
        const auto decodes = [](const Rule& rule) {
            return rule.enabled && rule.source.empty() && std::holds_alternative<DequantizeRule>(rule.action);
        };
        if (const auto rule = std::ranges::find_if(m_plan.rules, decodes); rule != m_plan.rules.end()) {
            const Checkpoint& base = m_plan.checkpoint->base();
            m_decoded = runRules({*rule}, base.weights(), nullptr, {&base}).items;
        }
        std::ranges::for_each(m_decoded,
                              [this](const Item& item) { m_before[withoutWrappers(item.key)] = item.tensor.get(); });
    }

    /// from_pretrained copes with the base model's prefix, and with no other. Any may go that all keys had.
    bool isWrapperPrefix() const
    {
        const auto isUsual = [this](std::string_view prefix) {
            return prefix.empty() || prefix == "model." || prefix == "transformer." ||
                   member(m_config, "model_type") == Json(parentPath(prefix));
        };
        const auto hasLostIt = [this](const Target& target) {
            return target.sources.empty() ||
                   withoutWrappers(m_plan.sourceKey(target.sources[0])).starts_with(m_prefix.removed);
        };
        return isUsual(m_prefix.added) && (isUsual(m_prefix.removed) || std::ranges::all_of(m_plan.targets, hasLostIt));
    }

    void compare(const Target& target)
    {
        const Recipe& after = *(target.expected && target.expected->hasShape() ? target.expected
                                : target.tensor                                ? target.tensor
                                                                               : target.expected);
        const std::string key = withoutWrappers(target.key);
        auto before = key.starts_with(m_prefix.added)
                          ? m_before.find(m_prefix.removed + key.substr(m_prefix.added.size()))
                          : m_before.end();
        before = before == m_before.end() ? m_before.find(key) : before;
        if (before != m_before.end()) {
            m_kept.push_back(before->first);
            compareShapes(target.key, before->second->shape(),
                          after.hasShape() ? after.shape() : before->second->shape());
        } else if (!isTiedName(target, after.shape())) {
            note(target.sources.empty()
                     ? fmt::format("'{}' is new", target.key)
                     : fmt::format("'{}' has become '{}'", m_plan.sourceKey(target.sources[0]), target.key));
        }
    }

    /// transformers leaves the other names of a tied tensor out of its files, so to add one changes nothing.
    bool isTiedName(const Target& target, const Shape& shape) const
    {
        // An adapter may have put its own embedding under the source's name.
        const auto isKeptAsWell = [this](size_t source) {
            return m_plan.sources[source].targets.size() > 1 ||
                   std::ranges::count(m_plan.targets, m_plan.sourceKey(source), &Target::key) > 0;
        };
        const auto hasThisShape = [&shape](const auto& entry) {
            const Shape& other = entry.second->shape();
            return isTokenEmbedding(entry.first, other) &&
                   (shape.size() == 1 ? shape[0] == other[0] : shape[1] == other[1]);
        };
        return tokenDimension(target.key, shape) && std::ranges::any_of(m_before, hasThisShape) &&
               (target.sources.empty() || isKeptAsWell(target.sources[0]));
    }

    void compareShapes(const std::string& key, const Shape& before, const Shape& after)
    {
        Shape resized = before;
        if (const auto dim = tokenDimension(key, after); dim && before.size() == after.size()) {
            if (before[*dim] == after[*dim]) {
                m_unchangedVocabularies.emplace_back(key, before[*dim]);
            } else if (isVocabularySize(before[*dim])) {
                resized[*dim] = m_changes.vocabularies.emplace(before[*dim], after[*dim]).first->second;
            }
        }
        if (resized != after) {
            note(fmt::format("'{}' is {} where it was {}", key, shapeText(after), shapeText(before)));
        }
    }

    /// A "head" of another size is a classifier.
    bool isVocabularySize(int64_t size) const
    {
        return std::ranges::any_of(m_before, [size](const auto& entry) {
            return isTokenEmbedding(entry.first, entry.second->shape()) && entry.second->shape()[0] == size;
        });
    }

    void compareDepth()
    {
        std::unordered_set<std::string_view> layers;
        std::unordered_set<std::string_view> lists;
        for (const std::string_view key : m_kept) {
            for (const std::string_view scope : numberedScopesOf(key)) {
                layers.insert(scope);
                lists.insert(parentPath(scope));
            }
        }
        const bool needsAllLists = hasSeveralParts(m_config);
        const Json& depth = member(m_config, "num_hidden_layers");
        for (const NamedTensor& weight : m_plan.checkpoint->base().weights()) {
            const std::string key = withoutWrappers(weight.key);
            const std::vector<std::string_view> scopes = numberedScopesOf(key);
            // A layer past the config's depth, as for predicting further tokens, is not loaded anyway.
            if (scopes.empty() ||
                (!needsAllLists && depth.is_number_integer() && lastSegment(parentPath(scopes.back())) == "layers" &&
                 depth <= *parseNatural(lastSegment(scopes.back())))) {
                continue;
            }
            for (const std::string_view scope : scopes) {
                if (!layers.contains(scope) && (needsAllLists || lists.contains(parentPath(scope)))) {
                    note(fmt::format("'{}' is gone", scope));
                }
            }
        }
    }

    void note(std::string change)
    {
        if (m_changes.layout.empty()) {
            m_changes.layout = std::move(change);
        }
    }

    const Plan& m_plan;
    const Json& m_config;
    /// The checkpoint's tensors, by their keys without wrappers.
    std::unordered_map<std::string, const Recipe*> m_before;
    std::vector<Item> m_decoded;
    PrefixChange m_prefix;

    /// Those of these keys that the result has too.
    std::vector<std::string_view> m_kept;
    std::vector<std::pair<std::string_view, int64_t>> m_unchangedVocabularies;
    KeyChanges m_changes;
};

} // namespace

std::string withoutWrappers(std::string_view key)
{
    const std::string unwrapped = unwrapPeftKey(key).key;
    std::string plain;
    for (const std::string_view segment : split(unwrapped, '.')) {
        if (!suggest::Lexicon::get().wrappers.contains(segment)) {
            plain = joinPath(plain, segment);
        }
    }
    return plain;
}

KeyChanges keyChangesOf(const Plan& plan, const Json& config)
{
    return KeyComparison(plan, config).run();
}

} // namespace ckptscope
