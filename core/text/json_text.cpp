// JSON as text.

#include "core/text/json.h"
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

void write(std::string& out, const Json& value, int depth, size_t indent)
{
    if (!value.is_structured() || value.empty()) {
        writeScalar(out, value);
        return;
    }
    const std::string lineStart = depth > 0 ? "\n" + std::string(indent + 2, ' ') : "";
    out += value.is_object() ? '{' : '[';
    for (auto item = value.begin(); item != value.end(); ++item) {
        if (item != value.begin()) {
            out += depth > 0 ? "," : ", ";
        }
        out += lineStart;
        if (value.is_object()) {
            writeScalar(out, item.key());
            out += ": ";
        }
        write(out, *item, depth - 1, indent + 2);
    }
    out += lineStart.substr(0, indent + 1);
    out += value.is_object() ? '}' : ']';
}

} // namespace

std::string inlineJson(const Json& value)
{
    std::string out;
    write(out, value, 0, 0);
    return out;
}

std::string formatJson(const Json& value, int depth)
{
    std::string out;
    write(out, value, depth, 0);
    return out + "\n";
}

} // namespace ckptscope
