// unflatten.

#include "core/io/error.h"
#include "core/remap/rules/kind.h"
#include "core/tensor/pieces.h"
#include "core/tensor/transforms.h"
#include "core/tensor/unjoined.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::apply {
namespace {

struct Unflattening {};

using Parameters = std::vector<const NamedTensor*>;

/// safetensors sorts the keys of each type. No module declares its bias before its weight.
bool hasLostItsOrder(const std::vector<NamedTensor>& model)
{
    std::map<DType, std::vector<std::string_view>> byType;
    std::unordered_set<const Recipe*> seen;
    for (size_t index = 0; index < model.size(); ++index) {
        const std::string& key = model[index].key;
        if (seen.insert(model[index].tensor.get()).second) { // the further names of a tied tensor are added at the end
            byType[model[index].tensor->dtype()].push_back(key);
        }
        if (index > 0 && lastSegment(key) == "weight" && model[index - 1].key == joinPath(parentPath(key), "bias")) {
            return true;
        }
    }
    return model.size() > 2 &&
           std::ranges::all_of(byType, [](const auto& each) { return std::ranges::is_sorted(each.second); });
}

/// For each of FSDP's units, the model keys that lie in it and in no unit below it. Buffers are saved by name.
std::map<std::string, Parameters, std::less<>> parametersByUnit(WorkingSet& working)
{
    std::map<std::string, Parameters, std::less<>> units;
    for (const Item& item : working.items()) {
        if (namesFlatParameter(item.key)) {
            units[std::string(parentPath(item.key))];
        }
    }
    const auto saved = working.itemsByKey();
    for (const NamedTensor& weight : *working.modelKeys()) {
        std::string_view scope = parentPath(weight.key);
        while (!scope.empty() && !units.contains(scope)) {
            scope = parentPath(scope);
        }
        if (const auto unit = units.find(scope); unit != units.end() && !saved.contains(weight.key)) {
            unit->second.push_back(&weight);
        }
    }
    return units;
}

std::vector<Item> cutUp(const Item& item, const Tensor& flat, const Parameters& parameters, WorkingSet& working)
{
    std::map<const Recipe*, int64_t> starts; // a tied parameter is in it once
    int64_t length = 0;
    for (const NamedTensor* parameter : parameters) {
        if (!parameter->tensor->hasShape()) {
            unfit(fmt::format("the model gives no shape for '{}'", parameter->key));
        }
        length += starts.emplace(parameter->tensor.get(), length).second ? parameter->tensor->count() : 0;
    }
    if (flat->shape() != Shape{length}) {
        unfit(fmt::format("it has {} elements, and the model's parameters there have {}", flat->count(), length));
    }
    std::vector<Item> parts;
    for (const NamedTensor* parameter : parameters) {
        const int64_t start = starts.at(parameter->tensor.get());
        const int64_t count = parameter->tensor->count();
        const Shape& shape = parameter->tensor->shape();
        const TorchCode code{fmt::format("$0[{}:{}].reshape({})", start, start + count, pythonTuple(shape))};
        const auto cut = [=](const auto& /*inputs*/) { return reshaped(sliced(flat, 0, start, count), shape); };
        parts.push_back(working.derived({&item}, parameter->key, op::Custom{{shape}, code, cut}));
    }
    return parts;
}

void runUnflattening(const Unflattening& /*rule*/, WorkingSet& working)
{
    if (!working.modelKeys()) {
        return working.report("there is no model to take the names and shapes from");
    }
    const Checkpoint* model = working.context().model;
    const std::string_view format = model ? std::string_view(model->contents().formatId) : "";
    if (format == "safetensors" || format == "shards" || hasLostItsOrder(*working.modelKeys())) {
        return working.report("the model's keys are sorted, so they do not show the order of its parameters; give a "
                              "model from Python or a torch file");
    }
    const auto units = parametersByUnit(working);
    std::vector<Item> next;
    for (Item& item : working.items()) {
        const auto flat = UnjoinedTensor::partsOf(*item.tensor, UnjoinedTensor::Kind::Flattened);
        try {
            if (!flat.empty() && namesFlatParameter(item.key)) {
                std::ranges::move(cutUp(item, flat[0], units.find(parentPath(item.key))->second, working),
                                  std::back_inserter(next));
                continue;
            }
        } catch (const Error& error) {
            working.report(fmt::format("it cannot cut up '{}': {}", item.key, error.cause()));
        }
        next.push_back(std::move(item));
    }
    working.items() = std::move(next);
}

} // namespace

RuleKind unflattenKind()
{
    return {
        .name = "unflatten",
        .summary = "cut FSDP’s flat parameters up by the model",
        .help =
            "The model must be of the code that was trained, since nothing but its order tells the parameters apart.",
        .blank = customRule<Unflattening>(),
        .fields = {},
        .describe = [](const Unflattening& /*rule*/) { return std::string("flat parameters, in the model’s order"); },
        .run = runUnflattening,
    };
}

} // namespace ckptscope::apply
