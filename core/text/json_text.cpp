// JSON as text.

#include "core/text/json_stream.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <cmath>

namespace ckptscope {
namespace {

void writeScalar(std::string& out, const Json& value)
{
    if (value.is_number_float() && !std::isfinite(value.get<double>())) {
        const auto number = value.get<double>();
        out += std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity";
    } else {
        const std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
        // JSON lets DEL and the C1 controls stand as they are, but a terminal would act on them.
        const bool isHarmless = text.find_first_of("\x7f\xc2\xe2") == std::string::npos || printable(text) == text;
        out += isHarmless ? text : value.dump(-1, ' ', true, Json::error_handler_t::replace);
    }
}

class JsonWriter {
public:
    explicit JsonWriter(LongList list = {}, std::function<void(std::string_view)> take = {})
        : m_list(std::move(list)), m_take(std::move(take))
    {
    }

    /// Returns what has not been handed over yet.
    std::string run(const Json& value, int depth)
    {
        write(value, depth, 0);
        return std::move(m_out);
    }

private:
    void write(const Json& value, int depth, size_t indent)
    {
        if (value.is_binary()) {
            writeItems("[]", m_list.size, depth, indent,
                       [&](size_t index) { write(m_list.at(index), depth - 1, indent + 2); });
        } else if (value.is_structured()) {
            auto item = value.begin();
            writeItems(value.is_object() ? "{}" : "[]", value.size(), depth, indent, [&](size_t /*index*/) {
                if (value.is_object()) {
                    writeScalar(m_out, item.key());
                    m_out += ": ";
                }
                write(*item++, depth - 1, indent + 2);
            });
        } else {
            writeScalar(m_out, value);
        }
    }

    void writeItems(std::string_view brackets, size_t count, int depth, size_t indent, const auto& writeItem)
    {
        constexpr size_t partBytes = size_t{1} << 16;
        const std::string lineStart = depth > 0 && count > 0 ? "\n" + std::string(indent + 2, ' ') : "";
        m_out += brackets[0];
        for (size_t index = 0; index < count; ++index) {
            m_out.append(index == 0 ? "" : depth > 0 ? "," : ", ").append(lineStart);
            writeItem(index);
            if (m_take && m_out.size() > partBytes) {
                m_take(m_out);
                m_out.clear();
            }
        }
        m_out.append(lineStart.substr(0, indent + 1)) += brackets[1];
    }

    LongList m_list;
    std::function<void(std::string_view)> m_take;
    std::string m_out;
};

} // namespace

std::string inlineJson(const Json& value)
{
    return JsonWriter().run(value, 0);
}

std::string formatJson(const Json& value, int depth)
{
    return JsonWriter().run(value, depth) + "\n";
}

void streamJson(const Json& value, int depth, const LongList& list, const std::function<void(std::string_view)>& take)
{
    take(JsonWriter(list, take).run(value, depth) + "\n");
}

} // namespace ckptscope
