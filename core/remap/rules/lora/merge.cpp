#include "core/remap/rules/lora/merge.h"

#include "core/io/error.h"
#include "core/remap/companions.h"
#include "core/remap/lora_keys.h"
#include "core/remap/rules/lora/lora_orientation.h"
#include "core/remap/rules/lora/lora_pairs.h"
#include "core/remap/rules/lora/tied_head.h"
#include "core/tensor/convert.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

namespace ckptscope::apply {
namespace {

using namespace lora;

bool onlyServesTraining(const Item& item)
{
    const auto mark = adapterMarkOf(item.key);
    return mark && mark->role == CompanionRole::Helper;
}

std::vector<Item> itemsOf(const Adapter& adapter)
{
    std::vector<Item> items;
    std::unordered_set<std::string> bareKeys;
    std::vector<CheckpointPtr> files{adapter.tensors};
    std::ranges::copy(adapter.sideFiles, std::back_inserter(files));
    for (const CheckpointPtr& file : files) {
        for (const auto& [key, tensor] : file->weights()) {
            // The side file is loaded first, so the adapter's own tensor wins.
            const bool isNew = bareKeys.insert(unwrapPeftKey(key).key).second || file == adapter.tensors;
            if (Item item = externalItem(Stage::Kind::Adapter, key, tensor); isNew && !onlyServesTraining(item)) {
                items.push_back(std::move(item));
            }
        }
    }
    return items;
}

class Merger {
public:
    explicit Merger(WorkingSet& working) : m_working(working) {}

    void mergeOwnPairs(const MergeLoraRule& rule)
    {
        const std::string adapter = chosenAdapter(rule.name);
        Pairs pairs = pairsIn(m_working.items(), adapter);
        std::unordered_set<const Item*> used;
        std::unordered_set<const Item*> unneeded;
        std::set<std::string> trainedWhole;
        for (const Item& item : m_working.items()) {
            if (const UnwrappedKey bare = unwrapPeftKey(item.key); bare.savedBy == adapter) {
                trainedWhole.insert(bare.key);
            }
        }
        for (Item& item : m_working.items()) {
            const UnwrappedKey bare = unwrapPeftKey(item.key);
            if (const auto factor = loraFactorOf(item.key)) {
                (factor->adapter == adapter ? used : unneeded).insert(&item);
            } else if (onlyServesTraining(item) ||
                       (bare.savedBy ? bare.savedBy != adapter : bare.isOriginal && trainedWhole.contains(bare.key))) {
                unneeded.insert(&item);
            } else if (bare.key != item.key) {
                item = m_working.renamed(item, bare.key);
            }
        }
        index();
        for (auto& [weight, pair] : pairs) {
            pair.weight = find(weight);
            requireUnchanged(pair);
            if (const auto alpha = m_byKey.find(joinPath(parentPath(weight), "alpha"));
                alpha != m_byKey.end() && alpha->second->tensor->count() == 1) {
                const Recipe& value = *alpha->second->tensor;
                if (value.presence() == Presence::Stored) {
                    pair.alpha = isFloat(value.dtype()) ? readDoubles(value, Box::whole(value.shape()))[0]
                                                        : readReals(value, 0, 1)[0];
                }
                unneeded.insert(alpha->second);
            }
            m_working.noteFolded(*pair.a);
            m_working.noteFolded(*pair.b);
        }
        merge(pairs, rule.settings);
        for (const auto& [pattern, alpha] : rule.settings.alphaPattern) {
            const RE2 regex(modulePattern(pattern), RE2::Quiet);
            if (std::ranges::none_of(pairs, [&regex](const auto& pair) {
                    return RE2::FullMatch(std::string(parentPath(pair.first)), regex);
                })) {
                m_working.report(fmt::format("the alpha pattern '{}' matches no module", pattern));
            }
        }
        m_working.consume(used, unneeded);
    }

    void mergeAdapter(const Adapter& adapter)
    {
        const std::vector<Item> brought = itemsOf(adapter);
        Pairs pairs = pairsIn(brought, "");
        if (pairs.empty()) {
            unfit("the adapter has no LoRA pairs");
        }
        if (!adapter.unreadFiles.empty()) {
            m_working.report(fmt::format("it does not take {}, beside the adapter, which may have been trained with it",
                                         listSome(adapter.unreadFiles)));
        }
        if (!adapter.keepsTies) {
            restoreTiedHead(brought, m_working);
        }
        index();
        if (std::ranges::any_of(m_working.items(),
                                [](const Item& item) { return loraFactorOf(item.key).has_value(); })) {
            unfit("the checkpoint holds LoRA pairs of its own; merge those by their alpha, or open the base model "
                  "instead");
        }
        std::unordered_set<std::string> savedKeys;
        for (Item& item : m_working.originals()) {
            savedKeys.insert(std::move(item.key));
        }
        const Rebase rebase = rebaseFor(pairs);
        const Companions companions(brought);
        // What was trained whole (modules_to_save, biases, a resized embedding) takes the place of the base's.
        for (const Item& item : brought) {
            if (const auto factor = loraFactorOf(item.key); factor && !factor->adapter.empty()) {
                unfit(fmt::format("'{}' has an adapter's name in it, which save_pretrained leaves out", item.key));
            } else if (const Companion* companion = companions.at(&item - brought.data());
                       companion && companion->role == CompanionRole::Scale &&
                       companion->kind == CompanionKind::Adapter) {
                unfit(fmt::format("'{}' gives an alpha beside that of the config", item.key));
            } else if (const UnwrappedKey bare = unwrapPeftKey(item.key); !factor && !bare.isOriginal) {
                replace(rebase(bare.key), item);
            }
        }
        std::ranges::move(m_added, std::back_inserter(m_working.items()));
        index();
        for (auto& [weight, pair] : pairs) {
            pair.weight = find(rebase(weight));
            noteEarlierRules(*pair.weight, savedKeys);
        }
        merge(pairs, adapter.settings);
    }

private:
    /// From the adapter's names to the checkpoint's, which may have a wrapper more or a scope less.
    struct Rebase {
        std::string removed;
        std::string added;

        std::string operator()(const std::string& key) const
        {
            return key.starts_with(removed) ? added + key.substr(removed.size()) : key;
        }
    };

    std::string chosenAdapter(const std::string& wanted) const
    {
        std::set<std::string> names;
        for (const Item& item : m_working.items()) {
            if (const auto factor = loraFactorOf(item.key)) {
                names.insert(factor->adapter);
            }
        }
        if (names.empty()) {
            pairsIn(m_working.items(), {});
            unfit("the checkpoint has no LoRA pairs");
        }
        if (wanted.empty() ? names.size() > 1 : !names.contains(wanted)) {
            unfit(fmt::format("the checkpoint's adapters are {}; give the name of one", fmt::join(names, ", ")));
        }
        return wanted.empty() ? *names.begin() : wanted;
    }

    Rebase rebaseFor(const Pairs& pairs) const
    {
        const std::string& example = pairs.rbegin()->first;
        const auto fits = [&](const Rebase& rebase) {
            return std::ranges::all_of(pairs, [&](const auto& pair) { return m_byKey.contains(rebase(pair.first)); });
        };
        for (const std::string& removed : {std::string(), example.substr(0, example.find('.') + 1)}) {
            std::vector<Rebase> found;
            const std::string rest = "." + example.substr(removed.size());
            for (const auto& [key, item] : m_byKey) {
                if (("." + key).ends_with(rest)) {
                    found.push_back({removed, key.substr(0, key.size() + 1 - rest.size())});
                }
            }
            std::erase_if(found, std::not_fn(fits));
            if (const auto plain = std::ranges::find(found, "", &Rebase::added);
                plain != found.end() || found.size() == 1) {
                return plain != found.end() ? *plain : found[0];
            }
            if (!found.empty()) {
                unfit(
                    fmt::format("the adapter fits both '{}' and '{}'; drop one first", found[0].added, found[1].added));
            }
        }
        return {};
    }

    void replace(const std::string& key, const Item& item)
    {
        Item fresh = m_working.renamed(item, key);
        if (!m_byKey.contains(key)) {
            noteUntied(fresh, m_working);
            m_added.push_back(std::move(fresh));
            return;
        }
        Item& old = *find(key);
        noteUntied(old, m_working);
        m_working.noteRemoval(old, true); // as dropped, since it is not lost by mistake
        old = std::move(fresh);
    }

    void merge(const Pairs& pairs, const LoraSettings& settings)
    {
        const Orientations orientations(pairs, m_byKey, settings.fanInFanOut, m_working.context());
        const Companions companions(m_working.items());
        for (const auto& [weight, pair] : pairs) {
            if (const auto scale =
                    companions.neededBy(pair.weight - m_working.items().data(), CompanionKind::Quantization)) {
                unfit(fmt::format("'{}' is quantized, as '{}' shows; dequantize it first", pair.weight->key,
                                  m_working.items()[*scale].key));
            }
            const op::AddLora operation{scaleOf(std::string(parentPath(weight)), pair, settings),
                                        orientations.isTransposed(pair)};
            try {
                noteUntied(*pair.weight, m_working);
                *pair.weight = m_working.derived({pair.weight, pair.a, pair.b}, pair.weight->key, operation);
            } catch (const Error& error) {
                unfit(fmt::format("it cannot merge into '{}': {}", pair.weight->key, error.cause()));
            }
        }
    }

    /// The pair was trained for the weight as saved.
    static void requireUnchanged(const Pair& pair)
    {
        for (const Item* item : {static_cast<const Item*>(pair.weight), pair.a, pair.b}) {
            if (const Stage* earlier = lastRearrangement(*item)) {
                unfit(fmt::format("rule {} has already changed '{}'; move this rule above it", earlier->rule + 1,
                                  item->key));
            }
        }
    }

    /// That is right only for an adapter that was trained on the result, which no file tells.
    void noteEarlierRules(const Item& weight, const std::unordered_set<std::string>& savedKeys)
    {
        const Stage* first = weight.stage.get();
        bool isMerged = false;
        for (; first && !first->inputs.empty(); first = first->inputs[0].get()) {
            isMerged = isMerged || (first->operation && std::holds_alternative<op::AddLora>(*first->operation));
        }
        const bool hasMoved = first && first->kind == Stage::Kind::Checkpoint && first->key != weight.key &&
                              savedKeys.contains(weight.key);
        if (isMerged) {
            m_working.report(
                fmt::format("an earlier rule has already merged LoRA into '{}'; this one adds to that", weight.key));
        } else if (hasMoved || lastRearrangement(weight)) {
            m_working.report(fmt::format("earlier rules have changed '{}'; unless the adapter was trained on their "
                                         "result, move this rule above them",
                                         weight.key));
        }
    }

    void index()
    {
        m_byKey.clear();
        for (Item& item : m_working.items()) {
            m_byKey.emplace(item.key, &item);
        }
    }

    Item* find(const std::string& key) const
    {
        // PEFT 0.18 adds the pair of its out_proj twice, also in training, so the right sum depends on the version.
        if (!m_byKey.contains(key) && m_byKey.contains(joinPath(parentPath(key), "in_proj_weight"))) {
            unfit(fmt::format("'{}' is an nn.MultiheadAttention, whose LoRA cannot be merged here; use the PEFT "
                              "that trained it",
                              parentPath(key)));
        }
        if (const size_t count = m_byKey.count(key); count != 1) {
            unfit(fmt::format("there {} '{}' to merge into", count == 0 ? "is no" : "is more than one", key));
        }
        return m_byKey.find(key)->second;
    }

    WorkingSet& m_working;
    ItemsByKey m_byKey;
    std::vector<Item> m_added;
};

} // namespace

void mergeLora(const MergeLoraRule& rule, WorkingSet& working)
{
    try {
        Merger merger(working);
        rule.adapter ? merger.mergeAdapter(rule.adapter->opened()) : merger.mergeOwnPairs(rule);
    } catch (const Error& error) {
        working.block(error.brief());
    }
}

} // namespace ckptscope::apply
