#include "core/formats/torch/torch_storage.h"

#include "core/io/checked.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

namespace ckptscope {
namespace {

using pickle::Kind;

DType dtypeOfStorageClass(std::string_view name)
{
    if (name == "UntypedStorage" || name == "_UntypedStorage" || name.starts_with("QUInt")) {
        return DType::U8;
    }
    if (name == "QInt8Storage" || name == "QInt32Storage") {
        return name == "QInt8Storage" ? DType::I8 : DType::I32;
    }
    return dtypeOfTorchStorage(name).value_or(DType::Unknown);
}

/// Protocol 0 can only write an id as text: ('storage', <class 'torch.FloatStorage'>, '0', 'cpu', 2).
std::optional<StorageRef> parsePrinted(std::string_view text)
{
    const auto parts = split(text, '\'');
    if (parts.size() != 9 || parts[1] != "storage") {
        return std::nullopt;
    }
    const auto tail = split(parts[8].substr(0, parts[8].find(')')), ',');
    const auto count = tail.size() > 1 ? parseNatural(trimmed(tail[1])) : std::nullopt;
    if (!count) {
        return std::nullopt;
    }
    const std::string_view className = split(parts[3], '.').back();
    return StorageRef{std::string(parts[5]), std::string(className), dtypeOfStorageClass(className), *count};
}

} // namespace

int64_t StorageRef::byteSize() const
{
    return checkedMultiply(count, sizeOf(dtype));
}

int StorageRef::packedBits() const
{
    return className == "QUInt4x2Storage" ? 4 : className == "QUInt2x4Storage" ? 2 : 0;
}

std::optional<StorageRef> parseStorageRef(const pickle::Object& object)
{
    if (!object.is(Kind::Persistent)) {
        return std::nullopt;
    }
    const pickle::Object& id = *object.args;
    if (id.is(Kind::String)) {
        return parsePrinted(id.text);
    }
    // ("storage", class, key, device, count[, view]). The device makes no difference to the bytes.
    if (id.item(0).text != "storage" || !id.item(4).is(Kind::Int) || id.item(4).integer < 0) {
        return std::nullopt;
    }
    const pickle::Object& key = id.item(2);
    const std::string_view className = id.item(1).shortName();
    return StorageRef{key.is(Kind::Int) ? std::to_string(key.integer) : key.text, std::string(className),
                      dtypeOfStorageClass(className), id.item(4).integer, id.item(5).item(1).integer};
}

} // namespace ckptscope
