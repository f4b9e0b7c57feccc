#include "core/formats/safetensors_header.h"

#include "core/io/arena_map.h"
#include "core/io/error.h"
#include "core/io/plain_json.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

bool takeEntry(PlainJson& json, SafetensorsHeader::Entry& entry, Shape& numbers)
{
    std::array<int, 3> seen{};
    const bool isRead = json.takeObject([&](std::string_view field) {
        if (std::string_view dtype; field == "dtype" && json.takeString(dtype)) {
            entry.dtype = dtype;
            return ++seen[0] == 1;
        }
        numbers.clear();
        if (field == "dtype" || !json.takeList('[', ']', [&] { return json.takeNatural(numbers.emplace_back()); })) {
            return false;
        }
        if (field == "shape") {
            entry.shape = numbers;
            return ++seen[1] == 1;
        }
        entry.range = {numbers.empty() ? 0 : numbers.front(), numbers.empty() ? 0 : numbers.back()};
        return field == "data_offsets" && numbers.size() == 2 && ++seen[2] == 1;
    });
    return isRead && seen == std::array{1, 1, 1};
}

std::optional<SafetensorsHeader> parsePlain(std::string_view text, const std::string& file)
{
    constexpr size_t bytesPerEntry = 100;
    SafetensorsHeader header;
    header.entries.reserve(text.size() / bytesPerEntry);
    ArenaSet<std::string_view> keys(text.size() / bytesPerEntry);
    PlainJson json(text);
    Shape numbers;
    std::string_view metadata = "null";
    const bool isRead = json.takeObject([&](std::string_view key) {
        return keys.insert(key).second &&
               (key == "__metadata__"
                    ? json.takeNested(metadata)
                    : takeEntry(json, header.entries.emplace_back(SafetensorsHeader::Entry{std::string(key)}),
                                numbers));
    });
    if (!isRead || !json.isAtEnd()) {
        return std::nullopt;
    }
    header.metadata = parseJson(metadata, file);
    return header;
}

} // namespace

std::optional<Shape> naturalsIn(const Json& array)
{
    Shape numbers;
    for (const Json& each : array) {
        if (!each.is_number_integer() || each.get<int64_t>() < 0) {
            return std::nullopt;
        }
        numbers.push_back(each.get<int64_t>());
    }
    return array.is_array() ? std::optional(numbers) : std::nullopt;
}

SafetensorsHeader parseSafetensorsHeader(std::string_view text, const std::string& file)
{
    if (auto header = parsePlain(text, file)) {
        return std::move(*header);
    }
    const Json json = parseJson(text, file);
    SafetensorsHeader header{{}, member(json, "__metadata__")};
    for (const auto& [key, entry] : json.items()) {
        if (key == "__metadata__") {
            continue;
        }
        const Json& dtype = member(entry, "dtype");
        const auto shape = naturalsIn(member(entry, "shape"));
        const auto range = naturalsIn(member(entry, "data_offsets"));
        if (!dtype.is_string() || !shape || !range || range->size() != 2) {
            throw damaged(file, fmt::format("the header's entry for '{}' is malformed", key));
        }
        header.entries.push_back({key, dtype.get<std::string>(), *shape, {(*range)[0], (*range)[1]}});
    }
    return header;
}

} // namespace ckptscope
