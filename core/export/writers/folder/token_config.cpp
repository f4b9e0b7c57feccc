#include "core/export/writers/folder/token_config.h"

#include "core/export/vocabulary.h"
#include "core/tensor/convert.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>

namespace ckptscope {
namespace {

constexpr const char* tieField = "tie_word_embeddings";

/// The config, and the one of its language model where that is a part of it.
std::vector<Json*> textConfigsOf(Json& config)
{
    std::vector<Json*> configs{&config};
    for (const char* name : {"text_config", "llm_config", "language_config", "decoder", "thinker_config"}) {
        if (member(config, name).is_object()) {
            std::ranges::copy(textConfigsOf(config[name]), std::back_inserter(configs));
        }
    }
    return configs;
}

void collectVocabularySizes(Json& config, std::vector<Json*>& sizes)
{
    for (const auto& [name, value] : config.items()) {
        if (value.is_object()) {
            collectVocabularySizes(value, sizes);
        } else if (value.is_number_integer() &&
                   (name == "vocab_size" || name == "decoder_vocab_size" || name == "padded_vocab_size")) {
            sizes.push_back(&value);
        }
    }
}

std::vector<const OutputTensor*> embeddingsAmong(const Selection& selection)
{
    std::vector<const OutputTensor*> embeddings;
    for (const OutputTensor& output : selection.tensors) {
        if (isTokenEmbedding(output.key, output.tensor->shape())) {
            embeddings.push_back(&output);
        }
    }
    return embeddings;
}

/// These add rows of their own to `vocab_size`, and a model with its own code may.
bool mayAddTokens(const Json& config)
{
    static const RE2 types("(cpmant|csm|dia|kyutai|mllama|moshi|musicgen|parakeet)(_.*)?");
    const Json& type = member(config, "model_type");
    return config.contains("auto_map") || (type.is_string() && RE2::FullMatch(type.get<std::string>(), types));
}

/// For a config that was out of date already, as when tokens were added after it was saved.
void followEmbedding(Json& config, bool isResized, Selection& selection)
{
    std::set<int64_t> sizes;
    for (const OutputTensor* embedding : embeddingsAmong(selection)) {
        sizes.insert(embedding->tensor->shape()[0]);
    }
    if (sizes.size() != 1 || mayAddTokens(config)) {
        return;
    }
    const int64_t tokens = *sizes.begin();
    std::vector<Json*> stated;
    collectVocabularySizes(config, stated);
    if (std::ranges::any_of(stated, [tokens](const Json* size) { return *size == tokens; })) {
        return;
    }
    const std::vector<Json*> configs = textConfigsOf(config);
    bool wasWrong = false;
    for (Json* each : configs) {
        if (member(*each, "vocab_size").is_number_integer()) {
            (*each)["vocab_size"] = tokens;
            wasWrong = true;
        }
    }
    if (wasWrong) {
        selection.warnings.push_back(
            fmt::format("config.json had a vocab_size that did not fit the embedding, and now has {}", tokens));
    } else if (isResized) { // a config leaves out what is its class's default
        (*configs.back())["vocab_size"] = tokens;
    }
}

bool haveEqualValues(const OutputTensor& first, const OutputTensor& second)
{
    constexpr int64_t slabLength = int64_t{1} << 18;
    if (first.tensor == second.tensor) {
        return true;
    }
    if (first.dtype != second.dtype && !(isFloat(first.dtype) && isFloat(second.dtype))) {
        return false;
    }
    std::array<SlabConverter, 2> converters;
    const DType dtype = sizeOf(first.dtype) > sizeOf(second.dtype) ? first.dtype : second.dtype;
    for (int64_t at = 0; at < first.tensor->count(); at += slabLength) {
        const int64_t count = std::min(slabLength, first.tensor->count() - at);
        const auto left = converters[0].read(*first.tensor, at, count, dtype).bytes;
        const auto right = converters[1].read(*second.tensor, at, count, dtype).bytes;
        if (std::memcmp(left.data(), right.data(), left.size()) != 0) {
            return false;
        }
    }
    return true;
}

/// Why `tie_word_embeddings: false` would do more than set the head free; empty if it would not.
std::string_view harmOfUntying(const Json& config, const OutputTensor& head, const Selection& selection)
{
    const auto has = [&selection](std::string_view key) {
        return std::ranges::count(selection.tensors, key, &OutputTensor::key) > 0;
    };
    if (config.contains("d_kv")) {
        return "T5 and its kin also scale their output by that setting";
    }
    const auto embeddings = embeddingsAmong(selection);
    const bool lacksEmbeddings =
        embeddings.size() < 3 &&
        std::ranges::any_of(
            embeddings, [](const OutputTensor* each) { return lastSegment(parentPath(each->key)) == "shared"; });
    const std::string_view module = parentPath(head.key);
    const bool lacksBias =
        lastSegment(module) == "decoder" && has(joinPath(parentPath(module), "bias")) && !has(joinPath(module, "bias"));
    return lacksEmbeddings || lacksBias ? "that setting also ties keys which the output lacks" : "";
}

bool predictsTokens(const Json& config)
{
    static const RE2 classes(".*(ForCausalLM|LMHeadModel|ForMaskedLM|ForConditionalGeneration)");
    return std::ranges::any_of(member(config, "architectures"), [](const Json& name) {
        return name.is_string() && RE2::FullMatch(name.get<std::string>(), classes);
    });
}

/// Whatever it is called, and also if it is packed.
bool mayHaveHead(const Selection& selection, const std::vector<const OutputTensor*>& embeddings)
{
    return std::ranges::any_of(selection.tensors, [&](const OutputTensor& output) {
        const Shape& shape = output.tensor->shape();
        const auto isOfItsSize = [&shape](const OutputTensor* embedding) {
            return shape == embedding->tensor->shape();
        };
        return contains(output.key, "lm_head") ||
               (!isTokenEmbedding(output.key, shape) &&
                (isNamedLikeHead(output.key, shape) ||
                 (!liesInLayer(output.key) && std::ranges::any_of(embeddings, isOfItsSize))));
    });
}

} // namespace

void fitVocabularySize(Json& config, const std::map<int64_t, int64_t>& resized, Selection& selection)
{
    std::vector<Json*> sizes;
    collectVocabularySizes(config, sizes);
    for (Json* size : sizes) {
        if (const auto found = resized.find(size->get<int64_t>()); found != resized.end()) {
            *size = found->second;
        }
    }
    followEmbedding(config, !resized.empty(), selection);

    for (const Json* each : resized.empty() ? std::vector<Json*>() : textConfigsOf(config)) {
        const Json& tokens = member(*each, "vocab_size");
        for (const auto& [name, id] : each->items()) {
            if (name.ends_with("_token_id") && id.is_number_integer() && tokens.is_number_integer() && id >= tokens) {
                selection.warnings.push_back(
                    fmt::format("config.json's {} lies past the {} tokens that are left", name, tokens.get<int64_t>()));
            }
        }
    }
}

void fitTie(Json& config, Selection& selection)
{
    const std::vector<Json*> configs = textConfigsOf(config);
    const auto says = [&configs](bool value) {
        return std::ranges::any_of(configs, [value](const Json* each) { return member(*each, tieField) == value; });
    };
    const auto embeddings = embeddingsAmong(selection);
    // Where it says nothing, the model's class decides, and most of them tie.
    if (says(false) && !says(true)) {
        if (!embeddings.empty() && predictsTokens(config) && !mayHaveHead(selection, embeddings)) {
            selection.warnings.push_back(
                fmt::format("The output has no head, and config.json does not tie one to {}, so from_pretrained will "
                            "make it up at random. Copy the embedding with a rule, or fill the head in",
                            embeddings.front()->key));
        }
        return;
    }
    const auto head = std::ranges::find_if(selection.tensors, [&embeddings](const OutputTensor& output) {
        const auto isAsLarge = [&](const OutputTensor* each) {
            return each->tensor->shape() == output.tensor->shape();
        };
        const auto isEqual = [&](const OutputTensor* each) {
            return isAsLarge(each) && haveEqualValues(*each, output);
        };
        return isNamedLikeHead(output.key, output.tensor->shape()) && std::ranges::any_of(embeddings, isAsLarge) &&
               std::ranges::none_of(embeddings, isEqual);
    });
    if (head == selection.tensors.end()) {
        return;
    }
    if (const std::string_view harm = harmOfUntying(config, *head, selection); !harm.empty()) {
        selection.warnings.push_back(
            fmt::format("{} differs from the embedding, but config.json still ties them, since "
                        "{}. transformers 5 keeps them apart; earlier versions lose one",
                        head->key, harm));
        return;
    }
    for (Json* each : configs | std::views::reverse) { // parts first, since a new field moves them
        (*each)[tieField] = false;
    }
}

} // namespace ckptscope
