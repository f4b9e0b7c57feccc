// A rule from its JSON.

#include "core/io/error.h"
#include "core/remap/rule_json.h"
#include "core/remap/rule_words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <set>

namespace ckptscope {
namespace {

using namespace words;

[[noreturn]] void reject(std::string cause, std::string wayOut = {})
{
    throw Error(ErrorKind::BadRules, {}, std::move(cause), std::move(wayOut));
}

bool isWhole(const Json& value)
{
    constexpr double largest = 1e12;
    return value.is_number_integer() && std::abs(value.get<double>()) <= largest;
}

/// Reads a rule's fields, and notices those that nobody asked for: a misspelt one must not be ignored.
class Fields {
public:
    explicit Fields(const Json& object) : m_object(object) {}

    const Json& take(const std::string& name)
    {
        m_taken.insert(name);
        return member(m_object, name);
    }

    std::string text(const std::string& name, const std::optional<std::string>& fallback = std::nullopt)
    {
        const auto value = optional<std::string>(name, "a string", &Json::is_string);
        if (!value && !fallback) {
            reject(fmt::format("it needs \"{}\" as a string", name));
        }
        return value ? *value : *fallback;
    }

    /// A list, or one string.
    std::vector<std::string> texts(const std::string& name)
    {
        const Json& value = take(name);
        if (value.is_null() || value.is_object() || !std::ranges::all_of(value, &Json::is_string)) {
            reject(fmt::format("it needs \"{}\" as a list of strings", name));
        }
        return {value.begin(), value.end()};
    }

    bool flag(const std::string& name, bool fallback = false)
    {
        return optional<bool>(name, "true or false", &Json::is_boolean).value_or(fallback);
    }

    std::optional<int64_t> whole(const std::string& name)
    {
        return optional<int64_t>(name, "a whole number up to 10^12", isWhole);
    }
    std::optional<double> real(const std::string& name) { return optional<double>(name, "a number", &Json::is_number); }

    std::optional<Shape> wholes(const std::string& name)
    {
        return optional<Shape>(name, "a list of whole numbers", [](const Json& value) {
            return value.is_array() && std::ranges::all_of(value, isWhole);
        });
    }

    template <typename Choice>
    std::optional<Choice> choice(const std::string& name, std::span<const std::string_view> names, bool needed = false)
    {
        const Json& value = take(name);
        const auto found = std::ranges::find(names, value.is_string() ? value.get<std::string>() : "");
        if (found == names.end() && (needed || !value.is_null())) {
            reject(fmt::format(R"("{}" must be "{}" or "{}")", name,
                               fmt::join(names.first(names.size() - 1), R"(", ")"), names.back()));
        }
        return value.is_null() ? std::nullopt : std::optional(static_cast<Choice>(found - names.begin()));
    }

    Syntax syntax() { return choice<Syntax>("syntax", syntaxNames).value_or(Syntax::Segments); }
    int64_t dim() { return whole("dim").value_or(0); }

    void requireAllTaken() const
    {
        for (const auto& [name, value] : m_object.items()) {
            if (!m_taken.contains(name)) {
                reject(fmt::format("it has the unknown field \"{}\"", name));
            }
        }
    }

private:
    template <typename Value, typename Test>
    std::optional<Value> optional(const std::string& name, std::string_view what, Test test)
    {
        const Json& value = take(name);
        if (!value.is_null() && !std::invoke(test, value)) {
            reject(fmt::format("\"{}\" must be {}", name, what));
        }
        return value.is_null() ? std::nullopt : std::optional(value.get<Value>());
    }

    const Json& m_object;
    std::set<std::string> m_taken;
};

ScopeMapRule parsePairs(const Json& pairs)
{
    const auto isPair = [](const Json& pair) {
        return pair.is_array() && pair.size() == 2 && pair[0].is_string() && pair[1].is_string();
    };
    if (!pairs.is_array() || !std::ranges::all_of(pairs, isPair)) {
        reject(R"(it needs "pairs" such as [["encoder.", "speech."], ["module.", ""]])");
    }
    ScopeMapRule rule;
    for (const Json& pair : pairs) {
        rule.pairs.push_back({pair[0].get<std::string>(), pair[1].get<std::string>()});
    }
    return rule;
}

MergeLoraRule parseLora(Fields& fields, const std::filesystem::path& folder)
{
    MergeLoraRule rule{
        .settings = {fields.real("alpha").value_or(0), {}, fields.flag("rslora"), fields.flag("fan_in_fan_out")},
        .name = fields.text("name", "")};
    if (const std::string adapter = fields.text("adapter", ""); !adapter.empty()) {
        rule.adapter.emplace(absolute(folder / adapter).lexically_normal());
    }
    const Json& alphas = fields.take("alpha_pattern");
    if (!alphas.is_null() && !(alphas.is_object() && std::ranges::all_of(alphas, &Json::is_number))) {
        reject(R"("alpha_pattern" must be like {"q_proj": 32})");
    }
    for (const auto& [pattern, alpha] : alphas.items()) {
        rule.settings.alphaPattern.emplace_back(pattern, alpha.get<double>());
    }
    return rule;
}

Transform parseTransform(const std::string& kind, Fields& fields)
{
    if (kind == "transpose") {
        return Transpose{fields.wholes("dims").value_or(Transpose().dims), fields.wholes("order").value_or(Shape())};
    }
    if (kind == "reshape") {
        return Reshape{fields.wholes("shape")};
    }
    if (kind == "swap-halves") {
        return SwapHalves{fields.dim()};
    }
    if (kind == "rope-permute") {
        return RopePermute{*fields.choice<bool>("to", rotaryNames, true), fields.whole("heads"),
                           fields.whole("head_size"), fields.dim()};
    }
    if (kind == "resize") {
        return Resize{fields.dim(), fields.whole("size"), fields.choice<Padding>("fill", paddingNames)};
    }
    reject(fmt::format("there is no rule \"{}\"", kind),
           "The rules are map, copy, drop, keep, scope-map, split, concat, stack, unstack, transpose, reshape, "
           "swap-halves, rope-permute, resize, merge-lora and dequantize");
}

decltype(Rule::action) parseAction(Fields& fields, const std::filesystem::path& folder)
{
    const std::string kind = fields.text("rule");
    if (kind == "map" || kind == "copy") {
        return MapRule{fields.text("from"), fields.text("to"),      fields.syntax(),
                       kind == "copy",      fields.flag("replace"), fields.flag("original")};
    }
    if (kind == "drop") {
        return DropRule{fields.text("keys"), fields.syntax()};
    }
    if (kind == "keep") {
        return KeepRule{fields.text("keys"), fields.syntax()};
    }
    if (kind == "scope-map") {
        return parsePairs(fields.take("pairs"));
    }
    if (kind == "split" || kind == "unstack") {
        SplitRule split{fields.text("from"), fields.texts("to"), fields.syntax(), kind == "unstack", fields.dim()};
        if (!split.unstack) {
            split.sizes = fields.wholes("sizes").value_or(Shape());
            split.groups = fields.whole("groups").value_or(1);
        }
        return split;
    }
    if (kind == "concat" || kind == "stack") {
        return JoinRule{fields.texts("from"), fields.text("to"),
                        fields.syntax(),      kind == "stack",
                        fields.dim(),         kind == "stack" ? 1 : fields.whole("groups").value_or(1)};
    }
    if (kind == "merge-lora") {
        return parseLora(fields, folder);
    }
    if (kind == "dequantize") {
        return DequantizeRule{fields.wholes("block").value_or(Shape())};
    }
    Transform transform = parseTransform(kind, fields);
    return TransformRule{fields.text("keys"), std::move(transform), fields.syntax()};
}

} // namespace

Rule parseRule(const Json& json, const std::filesystem::path& folder)
{
    Fields fields(json);
    const Rule rule{parseAction(fields, folder), fields.flag("enabled", true), fields.text("note", "")};
    fields.requireAllTaken();
    validate(rule);
    return rule;
}

} // namespace ckptscope
