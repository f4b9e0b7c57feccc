#include "core/remap/rules/lora/tied_head.h"

#include "core/formats/config_file.h"
#include "core/remap/companions.h"
#include "core/remap/lora_keys.h"
#include "core/remap/rules/lora/base_names.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::apply::lora {
namespace {

constexpr const char* usualHead = "lm_head.weight";

/// The weight of the bare model that an adapter's tensor changes or replaces.
std::string changedBy(const Item& brought)
{
    const auto mark = adapterMarkOf(brought.key);
    return unwrapPeftKey(mark ? joinPath(mark->module, "weight") : brought.key).key;
}

/// Whether the config's class has an output for each token. A file without such a head can only have tied it.
bool predictsTokens(const Node& config)
{
    const Node* kind = findNode(config, "architectures.0");
    const Node* ties = config.child("tie_word_embeddings");
    static const RE2 kinds(".*(ForCausalLM|LMHeadModel|ForMaskedLM|ForConditionalGeneration)");
    return kind && RE2::FullMatch(kind->text, kinds) && !(ties && lowerCase(ties->text) == "false");
}

} // namespace

bool isTokenTable(const std::string& key)
{
    static const RE2 names(R"((?s)(.*\.)?(embed_tokens|wte|word_embeddings|embed_in|shared|tok_embeddings)\.weight)");
    return RE2::FullMatch(key, names);
}

bool isTokenHead(const std::string& key)
{
    static const RE2 names(
        R"((?s)((.*\.)?(lm_head(\.decoder)?|embed_out|predictions\.decoder)|proj_out|output_projection)\.weight)");
    return RE2::FullMatch(key, names);
}

bool isTied(const Node& config)
{
    const Node* ties = config.child("tie_word_embeddings");
    return ties && lowerCase(ties->text) == "true";
}

std::string keyForHead(WorkingSet& working)
{
    const auto hasKey = [&working](const char* key) {
        return std::ranges::count(working.items(), key, &Item::key) > 0;
    };
    return hasKey("embed_out.weight")                           ? "embed_out.weight"
           : hasKey("language_model.model.embed_tokens.weight") ? "language_model.lm_head.weight"
                                                                : usualHead;
}

void requireRoomForHead(const std::string& key, WorkingSet& working)
{
    const Checkpoint* model = working.context().model;
    if (model && predictsTokens(configOf(model->contents())) &&
        std::ranges::none_of(model->weights(), isTokenHead, &NamedTensor::key)) {
        unfit(fmt::format("the trained model's head is no longer its embedding, but the model ties the two and has no "
                          "key '{}'; give a model with tie_word_embeddings=False, or none",
                          key));
    }
}

void restoreTiedHead(const std::vector<Item>& brought, WorkingSet& working)
{
    std::vector<Item>& items = working.items();
    const auto isWholeHead = [](const Item& each) { return isTokenHead(unwrapPeftKey(each.key).key); };
    const auto changesTie = [](const Item& each) {
        return (isTokenTable(changedBy(each)) || isTokenHead(changedBy(each))) &&
               !contains(each.key, "token_adapter") && !contains(each.key, "trainable_tokens_");
    };
    const auto table = std::ranges::find_if(items, isTokenTable, &Item::key);
    if (table == items.end() || std::ranges::none_of(brought, changesTie) || std::ranges::any_of(items, isWholeHead) ||
        std::ranges::any_of(brought, isWholeHead) || std::ranges::count(items, table->tensor, &Item::tensor) > 1 ||
        !predictsTokens(working.config())) {
        return;
    }
    const auto changesTable = [&table](const Item& each) {
        return changedBy(each).ends_with(table->key) ||
               asLiveModelHasIt(changedBy(each)) == asLiveModelHasIt(table->key);
    };
    // The adapter of a model with another kind of head.
    if (std::ranges::none_of(brought,
                             [&](const Item& each) { return changesTable(each) || changedBy(each) == usualHead; })) {
        return;
    }
    if (asLiveModelHasIt(table->key) != "model.language_model.embed_tokens.weight" &&
        table->key != "transformer.wte.weight") {
        unfit(fmt::format("the adapter changes '{}' alone, which the base also uses as its head; in a rules file, put "
                          "a copy rule that gives the head its own key above this rule",
                          table->key));
    }
    // PEFT saves the table that it wrapped, which may have grown since the base was saved.
    const auto wrapped = std::ranges::find_if(brought, [&](const Item& each) {
        return each.key.ends_with(".base_layer.weight") &&
               asLiveModelHasIt(changedBy(each)) == asLiveModelHasIt(table->key);
    });
    Item head = working.renamed(wrapped != brought.end() ? *wrapped : *table, keyForHead(working), true);
    requireRoomForHead(head.key, working);
    if (working.modelKeys() && !working.expected(head.key)) {
        working.report(
            fmt::format("the trained model's head is no longer its embedding, but the model has no key '{}'; "
                        "use a model with tie_word_embeddings=False",
                        head.key));
    }
    items.push_back(std::move(head));
}

void shareTokensWithTiedHead(AdaptedModules& modules, WorkingSet& working)
{
    const auto table = std::ranges::find_if(modules, [](const auto& each) {
        return each.second.part("trainable_tokens_delta") && isTokenTable(each.second.weight->key);
    });
    if (table == modules.end()) {
        return;
    }
    for (Item& item : working.items()) {
        const bool sharesIt =
            item.tensor == table->second.weight->tensor || (isTokenHead(item.key) && isTied(working.config()));
        if (sharesIt &&
            std::ranges::none_of(modules, [&item](const auto& each) { return each.second.weight == &item; })) {
            modules[item.key] = {.parts = table->second.parts, .weight = &item};
        }
    }
}

void noteUntied(const Item& item, WorkingSet& working)
{
    if (!isTokenHead(item.key) && !isTokenTable(item.key)) {
        return;
    }
    const std::vector<Item>& items = working.items();
    if (std::ranges::none_of(items, isTokenHead, &Item::key) ||
        std::ranges::count(items, item.tensor, &Item::tensor) > 1) {
        working.report(fmt::format("it changes '{}' alone; if the model ties its head to its embedding, load the "
                                   "result with tie_word_embeddings=False",
                                   item.key));
    }
}

} // namespace ckptscope::apply::lora
