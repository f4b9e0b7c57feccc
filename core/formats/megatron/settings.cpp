#include "core/formats/megatron/settings.h"

#include "core/formats/ranks/split_files.h"
#include "core/formats/ranks/state_dict.h"
#include "core/tensor/fold.h"
#include "core/tensor/operation.h"
#include "core/text/json.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::megatron {
namespace {

/// Those that are whole numbers or flags, with 1 for true.
class RunSettings {
public:
    void addArgs(const Node& args)
    {
        for (const Node& setting : args.children) {
            add(setting.name, setting.text);
        }
    }

    /// Only lines of the form "name: value" matter, at whatever depth.
    void addYaml(const std::string& text)
    {
        for (const std::string_view line : split(text, '\n')) {
            if (const auto parts = split(line, ':'); parts.size() == 2) {
                add(std::string(trimmed(parts[0])), trimmed(parts[1]));
            }
        }
    }

    int64_t operator[](const std::string& name) const { return m_values.contains(name) ? m_values.at(name) : 0; }
    const std::map<std::string, int64_t>& all() const { return m_values; }

    /// The checkpoint_version beside the args. Empty for settings from anywhere else.
    std::string version;

private:
    void add(const std::string& name, std::string_view text)
    {
        if (const int64_t value = text == "True" || text == "true" ? 1 : parseNatural(text).value_or(0); value > 0) {
            m_values.emplace(name, value);
        }
    }

    std::map<std::string, int64_t> m_values;
};

void forEachWeight(Node& node, const std::string& path, const std::function<void(const std::string&, Tensor&)>& visit)
{
    if (node.tensor && !isExtraState(path)) {
        visit(path, node.tensor);
    }
    for (Node& child : node.children) {
        forEachWeight(child, joinPath(path, child.name), visit);
    }
}

/// Each rank's rows alternate between gate and up in blocks. They were saved, or joined, as if they were two halves.
Tensor deinterleaved(const Tensor& tensor, int64_t block, int64_t ranks)
{
    const int64_t rows = tensor->shape().empty() ? 0 : tensor->shape()[0];
    if (rows == 0 || rows % block != 0 || rows / block % 2 != 0 || rows / block / 2 % ranks != 0) {
        return unreadableLike(*tensor, "its rows do not divide into blocks of moe_mlp_glu_interleave_size");
    }
    const auto regrouped = [rows](const Tensor& whole, int64_t groupsBefore, int64_t groupsAfter) {
        const int64_t share = rows / 2 / groupsBefore;
        return perform(op::Concat{0, groupsAfter}, {perform(op::Cut{0, 0, share, groupsBefore}, {whole}),
                                                    perform(op::Cut{0, share, share, groupsBefore}, {whole})});
    };
    return regrouped(ranks > 1 ? regrouped(tensor, 1, ranks) : tensor, rows / block / 2, 1);
}

/// With checkpoint_version 3.0, Megatron saves such rows as they lie in memory. With 3.1, release 0.20 does so too but
/// 0.21 puts them in order, and the files do not say which.
void settleInterleavedRows(const RunSettings& settings, bool areAsInMemory, Contents& contents, Node& model)
{
    static const RE2 firstLinear(R"(linear_fc1\.(weight|bias))");
    for (const auto& setting : settings.all()) {
        const std::string& name = setting.first;
        if (!contains(name, "glu_interleave")) {
            continue;
        }
        const bool isOfExperts = name == "moe_mlp_glu_interleave_size";
        const std::string_view scope = isOfExperts                                       ? ".experts."
                                       : name == "moe_shared_expert_glu_interleave_size" ? ".shared_experts."
                                                                                         : "";
        const bool isKnown = isOfExperts && areAsInMemory && (settings["swiglu"] != 0 || settings["quick_geglu"] != 0);
        const int64_t ranks = settings["expert_tensor_parallel_size"] > 0
                                  ? settings["expert_tensor_parallel_size"]
                                  : std::max<int64_t>(settings["tensor_model_parallel_size"], 1);
        forEachWeight(model, {}, [&](const std::string& key, Tensor& tensor) {
            if (contains(key, scope) && RE2::PartialMatch(key, firstLinear)) {
                const bool isOfOneExpert = tensor->shape().size() == (contains(lastSegment(key), "bias") ? 1 : 2);
                tensor = isKnown && isOfOneExpert
                             ? deinterleaved(tensor, setting.second, ranks)
                             : unreadableLike(*tensor, name + " is set, so its gate and up rows may be interleaved; "
                                                              "load it in Megatron, and save it without that setting");
            }
        });
        if (isKnown && settings["moe_grouped_gemm"] == 0) {
            contents.addDoubt(
                "The experts' gate and up rows were put in order, as moe_mlp_glu_interleave_size asks. "
                "That is wrong if they ran without grouped GEMM, as the args say, since only it heeds the setting");
        }
    }
}

/// `what` is a sentence that the keys end.
void doubtKeys(Contents& contents, Node& model, const RE2& pattern, std::string_view what)
{
    std::vector<std::string> keys;
    forEachWeight(model, {}, [&](const std::string& key, Tensor& /*tensor*/) {
        if (RE2::PartialMatch(key, pattern)) {
            keys.push_back(key);
        }
    });
    if (!keys.empty()) {
        contents.addDoubt(fmt::format("{}: {}", what, listSome(foldedNames(keys))));
    }
}

void heed(const RunSettings& settings, Contents& contents)
{
    static const RE2 norms(R"((norm|(^|\.)ln_\w+)[._]weight$)");
    static const RE2 oldAttention(R"(\.(query_)?key_value\.(weight|bias)$)");
    const auto model = std::ranges::find(contents.tree.children, "model", &Node::name);
    if (model == contents.tree.children.end()) {
        return;
    }
    settleInterleavedRows(settings, contents.weightsRoot && settings.version == "3.0", contents, *model);
    for (const char* name : {"layernorm_zero_centered_gamma", "apply_layernorm_1p"}) {
        if (settings[name] != 0) {
            doubtKeys(
                contents, *model, norms,
                fmt::format(
                    "{} is set, so norms are stored minus one; add 1 to them for a model that does not do that itself",
                    name));
            break;
        }
    }
    if (const Node* version = contents.tree.child("checkpoint_version");
        contents.tree.child("args") &&
        (!version || version->text.starts_with("1.") || version->text.starts_with('0'))) {
        // Version 0 has all of a rank's queries first, so its ranks cannot be laid end to end.
        const bool isJoinedWrongly =
            contents.weightsRoot && (!version || version->text.starts_with('0')) &&
            std::max(settings["tensor_model_parallel_size"], settings["model_parallel_size"]) > 1;
        forEachWeight(*model, {}, [&](const std::string& key, Tensor& tensor) {
            if (isJoinedWrongly && RE2::PartialMatch(key, oldAttention)) {
                tensor =
                    unreadableLike(*tensor, "before checkpoint_version 1.0, each tensor-parallel rank had its "
                                            "queries, keys and values apart; load it in Megatron, and save it again");
            }
        });
        doubtKeys(contents, *model, oldAttention,
                  "Before checkpoint_version 2.0, the rows of queries, keys and values lay in another order, which is "
                  "kept here");
    }
    if (settings["gtp_weight_remat_size"] > 1 || settings["expert_gtp_weight_remat_size"] > 1) {
        contents.addDoubt("Its weights were sharded beyond tensor parallelism (gtp_weight_remat_size), which can leave "
                          "rows of padding in them: compare with a model to be sure");
    }
}

/// From Megatron 0.19, torch_dist keeps `args` in a list in an item, and torch_dcp always has them in one.
RunSettings argsOf(Contents& contents)
{
    RunSettings settings;
    const Node* common = contents.tree.child("common_state/shard_0_1");
    const Node* saved = common ? common : contents.tree.child("args");
    if (!saved) {
        return settings;
    }
    const Node read = loaded(*saved);
    if (read.is(Node::Kind::Other) && saved->load) {
        contents.addDoubt("The run's args, which may change what its weights mean, " + read.text);
    }
    if (const Node* args = common ? findNode(read, "0.args") : &read) {
        settings.addArgs(*args);
        const Node* version =
            common ? findNode(read, "0.checkpoint_version") : contents.tree.child("checkpoint_version");
        settings.version = version ? version->text : "";
    }
    return settings;
}

} // namespace

Contents heedingSettings(Contents contents, const Folder& folder)
{
    // Other trainers save `args` too, and plain DCP is browsed without its data files.
    const bool isMegatron = contents.weightsRoot || contents.tree.child("checkpoint_version");
    RunSettings settings = isMegatron ? argsOf(contents) : RunSettings();
    if (constexpr const char* name = "run_config.yaml"; folder.hasFile(name)) {
        settings.version.clear(); // Megatron Bridge has a writer of its own
        settings.addYaml(contents.files.emplace_back(folder.open(name))->readAll(maxJsonBytes));
    }
    if (isMegatron || !settings.all().empty()) {
        heed(settings, contents);
    }
    return contents;
}

void heedSettingsOfLoneFile(Contents& contents)
{
    if (!contents.tree.child("checkpoint_version") || !contents.tree.child("iteration")) {
        return;
    }
    const RunSettings settings = argsOf(contents);
    heed(settings, contents);
    // A script that joins the ranks may keep their args, so only a short embedding proves it.
    bool isSlice = false;
    forEachWeight(contents.tree, {}, [&](const std::string& key, Tensor& tensor) {
        const int64_t ranks = settings["tensor_model_parallel_size"];
        isSlice = isSlice || (key.ends_with("word_embeddings.weight") && ranks > 1 && tensor->shape().size() == 2 &&
                              tensor->shape()[0] == settings["padded_vocab_size"] / ranks);
    });
    if (isSlice) {
        makeAllUnreadable(contents.tree, "the file is one of Megatron's tensor-parallel ranks; put it back among the "
                                         "mp_rank folders of its iteration, and open that");
        return;
    }
    for (const char* name :
         {"tensor_model_parallel_size", "pipeline_model_parallel_size", "expert_model_parallel_size"}) {
        if (settings[name] > 1) {
            contents.addDoubt(fmt::format("Its args have a {} of {}, so this may be only one rank's part of the model",
                                          name, settings[name]));
        }
    }
}

} // namespace ckptscope::megatron
