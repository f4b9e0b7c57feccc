#include "core/remap/rules/lora/base_names.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

namespace ckptscope::apply::lora {
namespace {

std::string asItIs(std::string key)
{
    return key;
}

std::string withoutDots(std::string key)
{
    std::ranges::replace(key, '.', '_');
    return key;
}

} // namespace

std::string asLiveModelHasIt(std::string key)
{
    static const std::array<std::pair<RE2, const char*>, 6> changes{{
        {R"(^language_model\.lm_head\.)", "lm_head."},
        {R"(^language_model\.model\.)", "model.language_model."},
        {R"(^model\.(layers|embed_tokens|norm)\.)", R"(model.language_model.\1.)"},
        {R"(^(vision_tower|multi_modal_projector|visual|image_newline)\b)", R"(model.\1)"},
        {R"(^model\.vision_tower\.vision_model\.)", "model.vision_tower."},
        {R"(^embed_out\.)", "lm_head."},
    }};
    for (const auto& [saved, live] : changes) {
        RE2::Replace(&key, saved, live);
    }
    return key;
}

BaseNames::BaseNames(Spelling spelling, const ItemsByKey& base) : m_spelling(spelling)
{
    auto byKey = std::make_shared<std::multimap<std::string, std::string>>();
    for (const auto& [key, item] : base) {
        byKey->emplace(spelling(key), key);
    }
    m_base = std::move(byKey);
}

BaseNames BaseNames::unchanged(const ItemsByKey& base)
{
    return {asItIs, base};
}

std::optional<BaseNames> BaseNames::find(const AdaptedModules& modules, const ItemsByKey& base)
{
    BaseNames plain(asItIs, base);
    if (plain.hasAll(modules)) {
        return plain;
    }
    if (BaseNames live(asLiveModelHasIt, base); live.hasAll(modules)) {
        return live;
    }
    const bool isFlat =
        std::ranges::none_of(modules, [](const auto& each) { return contains(parentPath(each.first), "."); });
    const auto found = plain.inSomeScope(modules);
    return found || !isFlat ? found : BaseNames(withoutDots, base).inSomeScope(modules);
}

std::optional<BaseNames> BaseNames::inSomeScope(const AdaptedModules& modules) const
{
    const std::string example = m_spelling(modules.rbegin()->first);
    // transformers 5 has no text_model in a CLIP text encoder.
    const std::string outermost =
        example.starts_with("text_model_") ? "text_model_" : example.substr(0, example.find('.') + 1);
    for (const std::string& removed : {std::string(), outermost}) {
        std::vector<BaseNames> found;
        const std::string rest = example.substr(removed.size());
        for (const auto& [key, own] : *m_base) {
            if (rest != "weight" && key.ends_with(rest) && (key == rest || own[key.size() - rest.size() - 1] == '.')) {
                BaseNames& names = found.emplace_back(*this);
                names.m_removed = removed;
                names.m_added = key.substr(0, key.size() - rest.size());
            }
        }
        std::erase_if(found, [&modules](const BaseNames& names) { return !names.hasAll(modules); });
        if (const auto plain = std::ranges::find(found, "", &BaseNames::m_added);
            plain != found.end() || found.size() == 1) {
            return plain != found.end() ? *plain : found[0];
        }
        if (!found.empty()) {
            unfit(
                fmt::format("the adapter fits both '{}' and '{}'; drop one first", found[0].m_added, found[1].m_added));
        }
    }
    return std::nullopt;
}

std::string BaseNames::spelt(const std::string& key) const
{
    const std::string own = m_spelling(key);
    return own.starts_with(m_removed) ? m_added + own.substr(m_removed.size()) : own;
}

bool BaseNames::hasAll(const AdaptedModules& modules) const
{
    return std::ranges::all_of(modules, [this](const auto& each) { return m_base->contains(spelt(each.first)); });
}

std::string BaseNames::operator()(const std::string& key) const
{
    const auto [first, end] = m_base->equal_range(spelt(key));
    if (first == end) {
        return m_spelling == asItIs ? spelt(key) : key;
    }
    if (const std::string& last = std::prev(end)->second; last != first->second) {
        unfit(fmt::format("'{}' may mean both '{}' and '{}'; drop one first", key, first->second, last));
    }
    return first->second;
}

std::pair<std::string, std::string> splitComponent(const std::string& key)
{
    static const RE2 dotted(R"((?s)(unet|transformer(?:_2)?|text_encoder(?:_\d)?|diffusion_model)\.(.+))");
    static const RE2 flat(R"((?s)(lora_(?:unet|transformer|te\d?)|lycoris)_(.+))");
    std::string component;
    std::string rest;
    if (RE2::FullMatch(key, dotted, &component, &rest) || RE2::FullMatch(key, flat, &component, &rest)) {
        return {component, rest};
    }
    return {"", key};
}

} // namespace ckptscope::apply::lora
