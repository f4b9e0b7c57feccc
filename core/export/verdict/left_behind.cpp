// Doubts about the tensors that an export leaves in the checkpoint.

#include "core/export/verdict/doubts.h"
#include "core/export/verdict/hazards.h"
#include "core/remap/lora_keys.h"
#include "core/suggest/pairing/pairing.h"
#include "core/text/strings.h"

#include <algorithm>
#include <set>

namespace ckptscope {
namespace {

bool isInLayer(std::string_view path)
{
    return std::ranges::any_of(split(path, '.'), [](std::string_view part) { return parseNatural(part).has_value(); });
}

/// Either may have been padded to a round number of rows.
bool isPaddedLike(const Shape& first, const Shape& second)
{
    return first[1] == second[1] && 2 * std::max(first[0], second[0]) <= 3 * std::min(first[0], second[0]);
}

/// PEFT's prompt and prefix tuning keep all that they train beside the model.
bool isLearnedPrompt(std::string_view key)
{
    return contains(key, "prompt_embeddings") ||
           (contains(key, "prompt_encoder.") && key.ends_with(".embedding.weight"));
}

/// The part of the checkpoint that reaches the output.
class LoadedPart {
public:
    explicit LoadedPart(const Plan& plan)
    {
        const std::vector<NamedTensor>& weights = plan.checkpoint->weights();
        m_top = parentPath(unwrapPeftKey(weights[0].key).key);
        for (size_t source = 0; source < weights.size(); ++source) {
            const std::string key = unwrapPeftKey(weights[source].key).key;
            m_top.resize(widenedToHold(m_top, parentPath(key)).size());
            if (!isExported(plan, source)) {
                continue;
            }
            m_tensors.insert(weights[source].tensor.get());
            for (std::string_view scope = parentPath(key); m_scopes.emplace(scope).second;) {
                scope = parentPath(scope);
            }
            if (const Shape& shape = weights[source].tensor->shape(); shape.size() == 2 && !isInLayer(key)) {
                m_tables.emplace(shape, lastSegment(parentPath(key)));
            }
        }
    }

    bool has(const Tensor& tensor) const { return m_tensors.contains(tensor.get()); }

    /// Whether it has about the shape of a table that loads, and is no namesake of it, as a second copy of the model
    /// has.
    bool isHeadOfATable(std::string_view key, const Shape& shape) const
    {
        if (shape.size() != 2 || isInLayer(key)) {
            return false;
        }
        bool fits = false;
        for (const auto& [table, name] : m_tables) {
            if (table == shape && name == lastSegment(parentPath(key))) {
                return false;
            }
            fits = fits || isPaddedLike(shape, table) || isPaddedLike({shape[1], shape[0]}, table);
        }
        return fits;
    }

    /// A whole part beside those that load, such as a discriminator, is not inside any.
    bool surrounds(std::string_view key) const
    {
        std::string_view child = key;
        while (!child.empty() && !m_scopes.contains(std::string(parentPath(child)))) {
            child = parentPath(child);
        }
        return !child.empty() && (parentPath(child) != m_top || child == key || isInLayer(child));
    }

private:
    /// The scope that all the checkpoint's keys are in.
    std::string m_top;
    std::unordered_set<std::string> m_scopes;
    std::unordered_set<const Recipe*> m_tensors;
    /// The matrices outside the layers, and the names of their modules.
    std::set<std::pair<Shape, std::string>> m_tables;
};

} // namespace

Doubts leftBehindDoubts(const Plan& plan)
{
    Doubt heads{"head_left_behind", "This head is stored apart from the embedding and is left behind; a model that "
                                    "ties the two will use the embedding"};
    Doubt inside{"left_behind", "These tensors lie inside modules that load, but they are left behind; if the model "
                                "needs them, the result will not be the model that was trained"};
    Doubt prompts{"left_behind",
                  "This looks like a trained prompt, and the model does not behave as trained without it"};
    std::optional<LoadedPart> loaded;
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        const SourceFate& fate = plan.sources[source];
        const auto& [key, tensor] = plan.checkpoint->weights()[source];
        // One that a rule removed has no final key.
        if (!fate.targets.empty() || !fate.finalKey || fate.folded || suggest::isStale(key, *tensor)) {
            continue;
        }
        if (!loaded) {
            loaded.emplace(plan);
        }
        if (loaded->has(tensor)) {
            continue;
        }
        if (isLearnedPrompt(key)) {
            prompts.sources.push_back(source);
        } else if (const std::string bare = unwrapPeftKey(key).key; loaded->isHeadOfATable(bare, tensor->shape())) {
            heads.sources.push_back(source);
        } else if (loaded->surrounds(bare)) {
            inside.sources.push_back(source);
        }
    }
    Doubts doubts{heads, inside, prompts};
    std::erase_if(doubts, [](const Doubt& doubt) { return doubt.sources.empty(); });
    return doubts;
}

} // namespace ckptscope
