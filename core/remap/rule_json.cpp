#include "core/remap/rule_json.h"

#include "core/remap/rule_words.h"

#include <array>

namespace ckptscope {
namespace {

using namespace words;

class Writer {
public:
    Writer(Json& json, const std::filesystem::path& folder) : m_json(json), m_folder(folder) {}

    void setUnless(const char* name, const Json& value, const Json& usual)
    {
        if (value != usual) {
            m_json[name] = value;
        }
    }

    void operator()(const MapRule& map)
    {
        setNames(map.from, map.to, map.syntax);
        setUnless("replace", map.replace, false);
        setUnless("original", map.original, false);
    }

    void operator()(const DropRule& drop) { setKeys(drop.keys, drop.syntax); }
    void operator()(const KeepRule& keep) { setKeys(keep.keys, keep.syntax); }

    void operator()(const ScopeMapRule& scopeMap)
    {
        m_json["pairs"] = Json::array();
        for (const auto& [source, target] : scopeMap.pairs) {
            m_json["pairs"].push_back(Json::array({source, target}));
        }
    }

    void operator()(const SplitRule& split)
    {
        setNames(split.from, oneOrList(split.to), split.syntax);
        setUnless("dim", split.dim, 0);
        setUnless("sizes", split.sizes, Json::array());
        setUnless("groups", split.groups, 1);
    }

    void operator()(const JoinRule& join)
    {
        setNames(oneOrList(join.from), join.to, join.syntax);
        setUnless("dim", join.dim, 0);
        setUnless("groups", join.groups, 1);
    }

    void operator()(const TransformRule& rule)
    {
        setKeys(rule.keys, rule.syntax);
        std::visit(*this, rule.transform);
    }

    void operator()(const Transpose& transpose)
    {
        setUnless("dims", transpose.dims, Transpose().dims);
        setUnless("order", transpose.order, Json::array());
    }

    void operator()(const Reshape& reshape) { setIfSet("shape", reshape.shape); }
    void operator()(const SwapHalves& swap) { setUnless("dim", swap.dim, 0); }

    void operator()(const RopePermute& rope)
    {
        m_json["to"] = rotaryNames.at(rope.toHalves ? 1 : 0);
        setIfSet("heads", rope.heads);
        setIfSet("head_size", rope.headSize);
        setUnless("dim", rope.dim, 0);
    }

    void operator()(const Resize& resize)
    {
        setUnless("dim", resize.dim, 0);
        setIfSet("size", resize.size);
        if (resize.padding) {
            m_json["fill"] = paddingNames.at(static_cast<size_t>(*resize.padding));
        }
    }

    void operator()(const MergeLoraRule& lora)
    {
        if (lora.adapter) {
            const auto& path = lora.adapter->path();
            const auto relative =
                m_folder.empty() ? m_folder : path.lexically_relative(absolute(m_folder).lexically_normal());
            m_json["adapter"] = (relative.empty() || *relative.begin() == ".." ? path : relative).string();
        }
        setUnless("alpha", lora.settings.alpha, 0);
        for (const auto& [pattern, alpha] : lora.settings.alphaPattern) {
            m_json["alpha_pattern"][pattern] = alpha;
        }
        setUnless("rslora", lora.settings.rsLora, false);
        setUnless("fan_in_fan_out", lora.settings.fanInFanOut, false);
        setUnless("name", lora.name, "");
    }

    void operator()(const DequantizeRule& dequantize) { setUnless("block", dequantize.block, Json::array()); }

private:
    static Json oneOrList(const std::vector<std::string>& texts)
    {
        return texts.size() == 1 ? Json(texts[0]) : Json(texts);
    }

    template <typename Value>
    void setIfSet(const char* name, const std::optional<Value>& value)
    {
        if (value) {
            m_json[name] = *value;
        }
    }

    void setSyntax(Syntax syntax) { setUnless("syntax", syntaxNames.at(static_cast<size_t>(syntax)), syntaxNames[0]); }

    void setKeys(const std::string& keys, Syntax syntax)
    {
        m_json["keys"] = keys;
        setSyntax(syntax);
    }

    void setNames(Json from, Json to, Syntax syntax)
    {
        m_json["from"] = std::move(from);
        m_json["to"] = std::move(to);
        setSyntax(syntax);
    }

    Json& m_json;
    const std::filesystem::path& m_folder;
};

} // namespace

Json ruleJson(const Rule& rule, const std::filesystem::path& folder)
{
    Json json{{"rule", kindName(rule)}};
    Writer writer(json, folder);
    std::visit(writer, rule.action);
    writer.setUnless("enabled", rule.enabled, true);
    writer.setUnless("note", rule.note, "");
    return json;
}

} // namespace ckptscope
