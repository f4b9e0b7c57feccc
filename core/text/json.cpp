#include "core/text/json.h"

#include "core/text/json_scan.h"
#include "core/text/unicode.h"

namespace ckptscope {
namespace {

Json jsonTree(std::string_view text, JsonDialect dialect, const std::string& file)
{
    JsonBuilder builder;
    scanJson(text, dialect, file, builder);
    return builder.take();
}

} // namespace

void JsonBuilder::open(bool isObject)
{
    m_open.push_back({isObject ? Json::object() : Json::array()});
}

void JsonBuilder::close()
{
    Container container = std::move(m_open.back());
    m_open.pop_back();
    if (container.value.is_object()) {
        container.value.get_ref<Json::object_t&>().reserve(container.members.size());
        for (auto& [name, value] : container.members) {
            appendMember(container.value, std::move(name), std::move(value));
        }
    }
    scalar(std::move(container.value));
}

void JsonBuilder::key(std::string_view name)
{
    m_open.back().members.emplace_back(name, nullptr);
}

void JsonBuilder::string(std::string_view text)
{
    scalar(text);
}

void JsonBuilder::scalar(Json value)
{
    if (m_open.empty()) {
        m_root = std::move(value);
    } else if (m_open.back().value.is_array()) {
        m_open.back().value.push_back(std::move(value));
    } else {
        m_open.back().members.back().second = std::move(value);
    }
}

Json parseJson(std::string_view text, const std::string& file)
{
    return jsonTree(text, JsonDialect::Strict, file);
}

Json readJson(const ByteSource& source)
{
    return jsonTree(decodeText(source.readAll(maxJsonBytes)), JsonDialect::Lenient, source.name());
}

int64_t lineInJson(const ByteSource& source, const std::vector<size_t>& places)
{
    return lineInJson(decodeText(source.readAll(maxJsonBytes)), places);
}

const Json& member(const Json& object, std::string_view name)
{
    static const Json none;
    const auto found = object.find(name);
    return found == object.end() ? none : *found;
}

void appendMember(Json& object, std::string name, Json value)
{
    object.get_ref<Json::object_t&>().emplace_back(std::move(name), std::move(value));
}

} // namespace ckptscope
