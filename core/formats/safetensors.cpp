#include "core/formats/safetensors.h"

#include "core/io/checked.h"
#include "core/io/little_endian.h"
#include "core/tensor/stored.h"

#include <fmt/format.h>

#include <unordered_map>

namespace ckptscope {
namespace {

constexpr int64_t lengthBytes = 8;

std::optional<Shape> naturals(const Json& array)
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

/// The library insists on this, and a gap or an overlap means that the header is not the data's.
void requireTiling(std::vector<Shape> ranges, int64_t dataBytes, bool embedded, const std::string& file)
{
    std::ranges::sort(ranges);
    int64_t end = 0;
    for (const Shape& range : ranges) {
        if (range[0] != end) {
            throw damaged(file, fmt::format("its tensors overlap or leave a gap at byte {} of the data", end));
        }
        end = range[1];
    }
    if (end < dataBytes && !embedded) {
        throw damaged(file, fmt::format("{} bytes follow its last tensor", dataBytes - end));
    }
}

} // namespace

bool looksLikeSafetensors(std::string_view head)
{
    // Text with a brace at this place has no zeros in front of it.
    return head.size() > lengthBytes && head[lengthBytes] == '{' && loadLittle<uint32_t>(head.data() + 4) == 0;
}

std::optional<TensorDescription> parseTensorDescription(const Json& entry)
{
    const Json& name = member(entry, "dtype");
    auto shape = naturals(member(entry, "shape"));
    if (!name.is_string() || !shape) {
        return std::nullopt;
    }
    const DType dtype = dtypeNamed(name.get_ref<const std::string&>()).value_or(DType::Unknown);
    if (dtype != DType::F4x2) {
        return TensorDescription{dtype, std::move(*shape)};
    }
    // Safetensors counts 4-bit values where PyTorch counts pairs.
    if (shape->empty() || shape->back() % 2 != 0) {
        return TensorDescription{DType::Unknown, std::move(*shape)};
    }
    shape->back() /= 2;
    return TensorDescription{dtype, std::move(*shape)};
}

Json describeTensor(DType dtype, Shape shape)
{
    if (dtype == DType::F4x2 && shape.empty()) {
        shape = {2};
    } else if (dtype == DType::F4x2) {
        shape.back() *= 2;
    }
    return {{"dtype", infoOf(dtype).name}, {"shape", shape}};
}

SafetensorsFile readSafetensorsFile(const SourcePtr& source, bool embedded)
{
    const std::string& file = source->name();
    const auto headerBytes = loadLittle<int64_t>(source->readString(0, lengthBytes).data());
    const Json header =
        parseJson(rangeSource(source, lengthBytes, headerBytes)->readAll(maxSafetensorsHeaderBytes), file);
    const int64_t dataStart = lengthBytes + headerBytes;

    SafetensorsFile result{{}, member(header, "__metadata__")};
    std::vector<Shape> ranges;
    for (const auto& [key, entry] : header.items()) {
        if (key == "__metadata__") {
            continue;
        }
        const auto description = parseTensorDescription(entry);
        const auto range = naturals(member(entry, "data_offsets"));
        if (!description || !range || range->size() != 2 || (*range)[0] > (*range)[1]) {
            throw damaged(file, fmt::format("the header's entry for '{}' is malformed", key));
        }
        if (const int64_t end = checkedAdd(dataStart, (*range)[1]); end > source->size()) {
            throw truncated(file,
                            fmt::format("'{}' ends at byte {}, but the file at byte {}", key, end, source->size()));
        }
        const auto& [dtype, shape] = *description;
        if (dtype == DType::Unknown) {
            const auto reason = fmt::format("PyTorch has no such {} tensor", inlineJson(member(entry, "dtype")));
            result.tensors.push_back({key, absentTensor(dtype, shape, Presence::Unreadable, reason)});
        } else if (checkedMultiply(elementCount(shape), sizeOf(dtype)) == (*range)[1] - (*range)[0]) {
            result.tensors.push_back({key, storedTensor(source, {dtype, shape, dataStart + (*range)[0]})});
        } else {
            throw damaged(file, fmt::format("the bytes of '{}' do not fit its shape and dtype", key));
        }
        ranges.push_back(*range);
    }
    requireTiling(std::move(ranges), source->size() - dataStart, embedded, file);
    return result;
}

Contents readSafetensors(const SourcePtr& source)
{
    const SafetensorsFile file = readSafetensorsFile(source);
    Contents contents{.format = "safetensors", .tree = dictNode(), .files = {source}};
    std::unordered_map<std::string_view, Tensor> byKey;
    for (const auto& [key, tensor] : file.tensors) {
        contents.tree.children.push_back(tensorNode(key, tensor));
        byKey.emplace(key, tensor);
    }
    if (!file.metadata.is_object()) {
        return contents;
    }
    Node metadata = dictNode("__metadata__");
    for (const auto& [name, value] : file.metadata.items()) {
        const std::string text = value.is_string() ? value.get<std::string>() : inlineJson(value);
        metadata.children.push_back({name, Node::Kind::String, text});
        if (const auto owner = byKey.find(text); owner != byKey.end() && !byKey.contains(name) && name != "format") {
            contents.tree.children.push_back(tensorNode(name, owner->second));
        }
    }
    contents.tree.children.push_back(std::move(metadata));
    return contents;
}

} // namespace ckptscope
