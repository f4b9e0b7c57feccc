#include "core/remap/rules/lora/adapted_module.h"

#include "core/remap/companions.h"
#include "core/remap/lora_keys.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

namespace ckptscope::apply::lora {

std::optional<AdapterPart> adapterPartOf(const std::string& key)
{
    if (const auto factor = loraFactorOf(key)) {
        return AdapterPart{factor->module, factor->adapter,
                           fmt::format("{}{}", factor->isEmbedding ? "embedding_" : "", factor->isA ? 'A' : 'B')};
    }
    if (!adapterMarkOf(key)) {
        return std::nullopt;
    }
    static const RE2 bias(R"((?s)(.+)\.lora_[Bb](?:\.([^.]+))?\.bias)");
    static const RE2 downOrUp(R"((?s)(.+)\.(?:lora_|lora\.|lora_linear_layer\.)(down|up|mid)\.weight)");
    static const RE2 ofProcessor(R"((?s)(.+?)(?:\.processor)?\.(to_[qkv]|to_out)_lora\.(down|up)\.weight)");
    static const RE2 other(R"((?s)(.+?)\.(lora_magnitude_vector|dora_scale|ia3_l|trainable_tokens_delta|)"
                           R"(hada_(?:w[12]_[ab]|t[12])|lokr_(?:w[12](?:_[ab])?|t2))(?:\.([^.]+?))??(?:\.weight)?)");
    AdapterPart part;
    if (RE2::FullMatch(key, bias, &part.module, &part.adapter)) {
        part.name = "B.bias";
    } else if (RE2::FullMatch(key, other, &part.module, &part.name, &part.adapter)) {
        part.name = part.name == "lora_magnitude_vector" ? "magnitude" : part.name;
    } else if (std::string projection; RE2::FullMatch(key, ofProcessor, &part.module, &projection, &part.name) ||
                                       RE2::FullMatch(key, downOrUp, &part.module, &part.name)) {
        part.module += projection.empty() ? "" : projection == "to_out" ? ".to_out.0" : "." + projection;
        part.name = part.name == "down" ? "A" : part.name == "up" ? "B" : "mid";
        part.isDownOrUp = true;
    } else {
        return std::nullopt;
    }
    return part;
}

const Item* AdaptedModule::part(std::string_view name) const
{
    const auto found = parts.find(name);
    return found == parts.end() ? nullptr : found->second;
}

Pair AdaptedModule::pair() const
{
    const bool isEmbedding = part("embedding_A") != nullptr;
    return {part(isEmbedding ? "embedding_A" : "A"), part(isEmbedding ? "embedding_B" : "B"), isEmbedding, weight};
}

std::optional<double> AdaptedModule::storedAlpha() const
{
    const Item* alpha = part("alpha");
    if (!alpha || alpha->tensor->presence() != Presence::Stored) {
        return std::nullopt;
    }
    const Recipe& value = *alpha->tensor;
    return isFloat(value.dtype()) ? readDoubles(value, Box::whole(value.shape()))[0] : readReals(value, 0, 1)[0];
}

std::optional<bool> AdaptedModule::isTransposed() const
{
    const Shape& shape = weight->tensor->shape();
    if (const Pair own = pair(); own.a) {
        return transposedByShape(own);
    }
    const Item* gains = part("ia3_l");
    if (!gains || shape.size() != 2 || gains->tensor->shape().size() != 2) {
        return false;
    }
    const Shape& own = gains->tensor->shape();
    return shape[0] == shape[1] ? std::nullopt : std::optional(own[0] != shape[0] && own[1] != shape[1]);
}

bool AdaptedModule::mayFit(const Recipe& tensor) const
{
    const Pair own = pair();
    if (!own.a || part("mid") || own.a->tensor->count() == 0 || own.a->tensor->shape().empty() ||
        own.b->tensor->shape().empty()) {
        return true;
    }
    const int64_t columns = own.a->tensor->count() / own.a->tensor->shape()[0];
    return tensor.count() % columns == 0 && tensor.count() / columns == own.b->tensor->shape()[0];
}

void refuseUnknownPart(const std::string& tensor)
{
    unfit(tensor + " is no part of an adapter that ckptscope knows; merge it with the library that trained it");
}

std::string chosenAdapter(const std::vector<Item>& items, const std::string& wanted, std::string_view holder)
{
    std::set<std::string> names;
    for (const Item& item : items) {
        if (const auto part = adapterPartOf(item.key)) {
            names.insert(part->adapter);
        }
    }
    if (names.empty()) {
        modulesIn(items, {});
        unfit(fmt::format("the {} has no LoRA pairs", holder));
    }
    if (wanted.empty() ? names.size() > 1 : !names.contains(wanted)) {
        unfit(fmt::format("the {}'s adapters are {}; give the name of one", holder, fmt::join(names, ", ")));
    }
    return wanted.empty() ? *names.begin() : wanted;
}

AdaptedModules modulesIn(const std::vector<Item>& items, const std::string& adapter)
{
    AdaptedModules modules(naturalLess);
    const auto weightOf = [](std::string_view module) { return unwrapPeftKey(joinPath(module, "weight")).key; };
    const auto add = [](AdaptedModule& module, std::string_view name, const Item& item) {
        if (!module.parts.emplace(name, &item).second) {
            unfit(fmt::format("two tensors are called '{}'", item.key));
        }
    };
    std::vector<bool> isPart(items.size());
    for (size_t index = 0; index < items.size(); ++index) {
        const auto part = adapterPartOf(items[index].key);
        isPart[index] = part.has_value();
        if (part && part->adapter == adapter) {
            AdaptedModule& module = modules[weightOf(part->module)];
            add(module, part->name, items[index]);
            module.isDownOrUp = module.isDownOrUp || part->isDownOrUp;
        }
    }
    const Companions companions(items);
    for (size_t index = 0; index < items.size(); ++index) {
        const Item& item = items[index];
        const std::string_view name = lastSegment(item.key);
        const bool mayBePart = name == "magnitude" || (name == "alpha" && item.tensor->count() == 1);
        const Companion* companion = companions.at(index);
        if (const auto module = mayBePart ? modules.find(weightOf(parentPath(item.key))) : modules.end();
            module != modules.end()) {
            add(module->second, name, item);
        } else if (!isPart[index] && companion && companion->kind == CompanionKind::Adapter &&
                   companion->role == CompanionRole::Other) {
            refuseUnknownPart(fmt::format("'{}' ({})", item.key, companion->scheme));
        }
    }
    for (const auto& [weight, module] : modules) {
        if (const Pair pair = module.pair(); (pair.a == nullptr) != (pair.b == nullptr)) {
            unfit(fmt::format("'{}' lacks the other half of its pair", (pair.a ? pair.a : pair.b)->key));
        }
    }
    return modules;
}

} // namespace ckptscope::apply::lora
