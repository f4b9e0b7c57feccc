// merge-lora. Whatever it cannot merge blocks the export, since the base weights alone would load.

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remap/apply/bench.h"
#include "core/remap/lora_keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace ckptscope::apply {
namespace {

struct Pair {
    const Item* a = nullptr;
    const Item* b = nullptr;
    bool isEmbedding = false;
    Item* weight = nullptr;
};

/// By the module's path in the bare model.
using Pairs = std::map<std::string, Pair, decltype(&naturalLess)>;

/// Throws on a tensor of another kind of adapter.
Pairs pairsIn(const std::vector<Item>& items, const std::string& adapter)
{
    Pairs pairs(naturalLess);
    for (const Item& item : items) {
        if (const std::string_view kind = otherAdapterKindOf(item.key); !kind.empty()) {
            unfit(fmt::format("'{}' belongs to {}, which cannot be merged here; use its own library", item.key, kind));
        }
        if (const auto factor = loraFactorOf(item.key); factor && factor->adapter == adapter) {
            Pair& pair = pairs[unwrapPeftKey(factor->module + ".weight").key];
            if (std::exchange(factor->isA ? pair.a : pair.b, &item) != nullptr) {
                unfit(fmt::format("two tensors are called '{}'", item.key));
            }
            pair.isEmbedding = factor->isEmbedding;
        }
    }
    for (const auto& [weight, pair] : pairs) {
        if (!pair.a || !pair.b) {
            unfit(fmt::format("'{}' lacks the other half of its pair", (pair.a ? pair.a : pair.b)->key));
        }
    }
    return pairs;
}

/// Whether the weight is stored as [in, out], where its shape can tell.
std::optional<bool> transposedByShape(const Pair& pair)
{
    const Shape& weight = pair.weight->tensor->shape();
    const Shape& b = pair.b->tensor->shape();
    if (pair.isEmbedding || weight.size() != 2 || b.empty()) {
        return pair.isEmbedding;
    }
    return weight[0] == weight[1] ? std::nullopt : std::optional(weight[0] != b[0]);
}

/// PEFT overrules `fan_in_fan_out` module by module and saves the last, so the neighbours' shapes count for more.
bool squaresAreTransposed(const Pairs& pairs, const LoraSettings& settings)
{
    std::set<bool> seen;
    bool hasSquares = false;
    for (const auto& [weight, pair] : pairs) {
        const auto transposed = transposedByShape(pair);
        hasSquares = hasSquares || !transposed;
        const bool isInLayer =
            std::ranges::any_of(split(weight, '.'), [](auto part) { return parseNatural(part).has_value(); });
        if (transposed && isInLayer && !pair.isEmbedding && pair.weight->tensor->shape().size() == 2) {
            seen.insert(*transposed);
        }
    }
    if (hasSquares && seen.size() > 1) {
        unfit("some weights are stored [in, out] and others [out, in], so nothing tells which the square ones are");
    }
    return seen.empty() ? settings.fanInFanOut : *seen.begin();
}

double scaleOf(const std::string& module, const Pair& pair, const LoraSettings& settings)
{
    double alpha = settings.alpha;
    for (const auto& [pattern, own] : settings.alphaPattern) {
        const RE2 regex(R"((.*\.)?()" + pattern + ")", RE2::Quiet);
        if (!regex.ok()) {
            unfit(fmt::format("the alpha pattern '{}' is not one that RE2 reads", pattern));
        }
        if (RE2::FullMatch(module, regex)) {
            alpha = own;
            break;
        }
    }
    const auto rank = static_cast<double>(pair.a->tensor->shape().empty() ? 1 : pair.a->tensor->shape()[0]);
    return alpha / (settings.rsLora ? std::sqrt(rank) : rank);
}

class Merger {
public:
    explicit Merger(Bench& bench) : m_bench(bench) {}

    void mergeOwnPairs(const MergeLoraRule& rule)
    {
        const std::string adapter = chosenAdapter(rule.name);
        Pairs pairs = pairsIn(m_bench.items(), adapter);
        std::unordered_set<const Item*> used;
        std::unordered_set<const Item*> unneeded;
        std::set<std::string> trainedWhole;
        for (const Item& item : m_bench.items()) {
            if (const UnwrappedKey bare = unwrapPeftKey(item.key); bare.savedBy == adapter) {
                trainedWhole.insert(bare.key);
            }
        }
        for (Item& item : m_bench.items()) {
            const UnwrappedKey bare = unwrapPeftKey(item.key);
            if (const auto factor = loraFactorOf(item.key)) {
                (factor->adapter == adapter ? used : unneeded).insert(&item);
            } else if (bare.savedBy ? bare.savedBy != adapter : bare.isOriginal && trainedWhole.contains(bare.key)) {
                unneeded.insert(&item);
            } else if (bare.key != item.key) {
                item = m_bench.renamed(item, bare.key);
            }
        }
        index();
        for (auto& [weight, pair] : pairs) {
            pair.weight = find(weight);
            requireUnchanged(pair);
            m_bench.noteFolded(*pair.a);
            m_bench.noteFolded(*pair.b);
        }
        merge(pairs, rule.settings);
        m_bench.consume(used, unneeded);
    }

    void mergeAdapter(const Adapter& adapter)
    {
        std::vector<Item> brought;
        for (const auto& [key, tensor] : adapter.tensors->weights()) {
            brought.push_back(outsider(Stage::Kind::Adapter, key, tensor));
        }
        Pairs pairs = pairsIn(brought, "");
        if (pairs.empty()) {
            unfit("the adapter has no LoRA pairs");
        }
        index();
        const Rebase rebase = rebaseFor(pairs);
        // What was trained whole (modules_to_save, biases, a resized embedding) takes the place of the base's.
        for (const Item& item : brought) {
            if (const auto factor = loraFactorOf(item.key); factor && !factor->adapter.empty()) {
                unfit(fmt::format("'{}' has an adapter's name in it, which save_pretrained leaves out", item.key));
            } else if (const UnwrappedKey bare = unwrapPeftKey(item.key); !factor && !bare.isOriginal) {
                replace(rebase(bare.key), item);
            }
        }
        std::ranges::move(m_added, std::back_inserter(m_bench.items()));
        index();
        for (auto& [weight, pair] : pairs) {
            pair.weight = find(rebase(weight));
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
        for (const Item& item : m_bench.items()) {
            if (const auto factor = loraFactorOf(item.key)) {
                names.insert(factor->adapter);
            }
        }
        if (names.empty()) {
            pairsIn(m_bench.items(), {});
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
        Item fresh = m_bench.renamed(item, key);
        if (!m_byKey.contains(key)) {
            noteUntied(fresh);
            m_added.push_back(std::move(fresh));
            return;
        }
        Item& old = *find(key);
        noteUntied(old);
        m_bench.noteRemoval(old, true); // as dropped, since it is not lost by mistake
        old = std::move(fresh);
    }

    void merge(const Pairs& pairs, const LoraSettings& settings)
    {
        const bool squares = squaresAreTransposed(pairs, settings);
        for (const auto& [weight, pair] : pairs) {
            const op::AddLora operation{scaleOf(std::string(parentPath(weight)), pair, settings),
                                        transposedByShape(pair).value_or(squares)};
            try {
                noteUntied(*pair.weight);
                *pair.weight = m_bench.derived({pair.weight, pair.a, pair.b}, pair.weight->key, operation);
            } catch (const Error& error) {
                unfit(fmt::format("it cannot merge into '{}': {}", pair.weight->key, error.cause()));
            }
        }
    }

    /// The pair was trained for the weight as saved.
    static void requireUnchanged(const Pair& pair)
    {
        for (const Item* item : {static_cast<const Item*>(pair.weight), pair.a, pair.b}) {
            for (const Stage* stage = item->stage.get(); stage && !stage->inputs.empty();
                 stage = stage->inputs[0].get()) {
                if (stage->operation && !std::holds_alternative<op::Scale>(*stage->operation)) {
                    unfit(fmt::format("rule {} has already changed '{}'; move this rule above it", stage->rule + 1,
                                      item->key));
                }
            }
        }
    }

    /// Loading ties the head to the embedding again, and so loses one of the two.
    void noteUntied(const Item& item)
    {
        const auto isHead = [](const Item& each) { return each.key.ends_with("lm_head.weight"); };
        const bool isTable = isHead(item) || contains(item.key, "embed_tokens") || contains(item.key, "wte");
        const auto head = isTable ? std::ranges::find_if(m_bench.items(), isHead) : m_bench.items().end();
        if (isTable &&
            (head == m_bench.items().end() || std::ranges::count(m_bench.items(), item.tensor, &Item::tensor) > 1)) {
            m_bench.report(fmt::format("it changes '{}' alone; if the model ties its head to its embedding, load the "
                                       "result with tie_word_embeddings=False",
                                       item.key));
        }
    }

    void index()
    {
        m_byKey.clear();
        for (Item& item : m_bench.items()) {
            m_byKey.emplace(item.key, &item);
        }
    }

    Item* find(const std::string& key) const
    {
        if (const size_t count = m_byKey.count(key); count != 1) {
            unfit(fmt::format("there {} '{}' to merge into", count == 0 ? "is no" : "is more than one", key));
        }
        return m_byKey.find(key)->second;
    }

    Bench& m_bench;
    std::multimap<std::string, Item*> m_byKey;
    std::vector<Item> m_added;
};

} // namespace

void run(const MergeLoraRule& rule, Bench& bench)
{
    try {
        Merger merger(bench);
        rule.adapter ? merger.mergeAdapter(rule.adapter->open()) : merger.mergeOwnPairs(rule);
    } catch (const Error& error) {
        bench.block(error.file().empty() ? error.cause() : error.file() + ": " + error.cause());
    }
}

} // namespace ckptscope::apply
