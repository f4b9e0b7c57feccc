#include "core/formats/torch/pickle_text.h"

#include "core/io/little_endian.h"
#include "core/pickle/placed.h"
#include "core/tensor/shape.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

using pickle::Kind;
using pickle::Object;

std::string spell(const Object& object, int depth);

std::string spellItems(const Object& sequence, int depth)
{
    constexpr size_t mostItems = 8;
    constexpr size_t longestItem = 200;
    std::string text;
    for (size_t i = 0; i < std::min(sequence.items.size(), mostItems) && depth < 3; ++i) {
        const Object& item = sequence.item(i);
        text += i > 0 ? ", " : "";
        text += item.is(Kind::String) && item.text.size() < longestItem ? "'" + item.text + "'"
                : item.is(Kind::String)                                 ? "..."
                                                                        : spell(item, depth + 1);
    }
    const bool cut = sequence.items.size() > (depth < 3 ? mostItems : 0);
    return "(" + text + (cut ? "...)" : ")");
}

std::string spell(const Object& object, int depth)
{
    switch (object.kind) {
    case Kind::None: return "None";
    case Kind::Bool: return object.integer != 0 ? "True" : "False";
    case Kind::Int: return std::to_string(object.integer);
    case Kind::Float: {
        const std::string text = fmt::format("{}", object.real);
        return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
    }
    case Kind::String: return object.integer > 0 ? "a text of " + shortBytes(object.integer) : object.text;
    case Kind::BigInt:
    case Kind::Global: return object.text;
    case Kind::Bytes: return counted(std::max<int64_t>(object.integer, std::ssize(object.text)), "byte");
    case Kind::Tuple:
    case Kind::List:
    case Kind::Set: return spellItems(object, depth);
    case Kind::Dict: return "{...}";
    case Kind::Call: return std::string(object.fullName()) + spellItems(*object.args, depth);
    case Kind::Persistent: return object.fullName().empty() ? "a storage" : std::string(object.fullName());
    }
    return {};
}

std::optional<Object> numpyScalar(const std::string& type, const Object& data)
{
    const std::string& bytes = data.text;
    if (!data.is(Kind::Bytes) || type.substr(std::min<size_t>(type.size(), 1)) != std::to_string(bytes.size())) {
        return std::nullopt;
    }
    if (type == "f8" || type == "f4") {
        return Object{.kind = Kind::Float,
                      .real = type == "f8" ? loadLittle<double>(bytes.data()) : loadLittle<float>(bytes.data())};
    }
    if (type == "i8" || type == "i4") {
        return Object{.kind = Kind::Int,
                      .integer = type == "i8" ? loadLittle<int64_t>(bytes.data()) : loadLittle<int32_t>(bytes.data())};
    }
    return type == "b1" ? std::optional(Object{.kind = Kind::Bool, .integer = bytes[0] != 0}) : std::nullopt;
}

} // namespace

std::string pickleText(const Object& object)
{
    return spell(object, 0);
}

std::optional<Object> simplifyNumpy(const Object& object)
{
    if (!object.is(Kind::Call) || (!object.fullName().starts_with("numpy.") && !pickle::isJoblibArray(object))) {
        return std::nullopt;
    }
    const auto array = [](const Object& type, const Object& shape) {
        return Object{.kind = Kind::Global,
                      .text = fmt::format("numpy array, {:.8} {}", type.arg(0).text,
                                          shapeText(shape.integers().value_or(Shape())))};
    };
    if (pickle::isJoblibArray(object)) {
        return array(object.attribute("dtype"), object.attribute("shape"));
    }
    if (object.shortName() == "scalar") {
        return numpyScalar(object.arg(0).arg(0).text, object.arg(1));
    }
    if (object.shortName() == "_reconstruct" && object.state) {
        return array(object.state->item(2), object.state->item(1));
    }
    if (object.shortName() == "_frombuffer") {
        return array(object.arg(1), object.arg(2));
    }
    return std::nullopt;
}

} // namespace ckptscope
