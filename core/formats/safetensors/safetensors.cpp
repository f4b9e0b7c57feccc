#include "core/formats/safetensors/safetensors.h"

#include "core/formats/safetensors/safetensors_header.h"
#include "core/io/arena_map.h"
#include "core/io/checked.h"
#include "core/io/little_endian.h"
#include "core/tensor/stored.h"

#include <fmt/format.h>

namespace ckptscope {
namespace {

constexpr int64_t lengthBytes = 8;

TensorDescription describedAs(std::string_view typeName, Shape shape)
{
    const DType dtype = dtypeNamed(typeName).value_or(DType::Unknown);
    if (dtype != DType::F4x2) {
        return {dtype, std::move(shape)};
    }
    // Safetensors counts 4-bit values where PyTorch counts pairs.
    if (shape.empty() || shape.back() % 2 != 0) {
        return {DType::Unknown, std::move(shape)};
    }
    shape.back() /= 2;
    return {dtype, std::move(shape)};
}

/// The library insists on this, and a gap or an overlap means that the header is not the data's.
void requireTiling(std::vector<std::array<int64_t, 2>> ranges, int64_t dataBytes, bool embedded,
                   const std::string& file)
{
    std::ranges::sort(ranges);
    int64_t end = 0;
    for (const auto& range : ranges) {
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
    auto shape = naturalsIn(member(entry, "shape"));
    return name.is_string() && shape ? std::optional(describedAs(name.get_ref<const std::string&>(), std::move(*shape)))
                                     : std::nullopt;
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
    SafetensorsHeader header =
        parseSafetensorsHeader(rangeSource(source, lengthBytes, headerBytes)->readAll(maxSafetensorsHeaderBytes), file);
    const int64_t dataStart = lengthBytes + headerBytes;

    SafetensorsFile result{{}, std::move(header.metadata)};
    result.tensors.reserve(header.entries.size());
    std::vector<std::array<int64_t, 2>> ranges;
    for (auto& [key, typeName, storedShape, range] : header.entries) {
        if (range[0] > range[1]) {
            throw damaged(file, fmt::format("the header's entry for '{}' is malformed", key));
        }
        if (const int64_t end = checkedAdd(dataStart, range[1]); end > source->size()) {
            throw truncated(file,
                            fmt::format("'{}' ends at byte {}, but the file at byte {}", key, end, source->size()));
        }
        auto [dtype, shape] = describedAs(typeName, std::move(storedShape));
        if (dtype == DType::Unknown) {
            const auto reason = fmt::format("PyTorch has no such {} tensor", inlineJson(typeName));
            result.tensors.push_back({key, absentTensor(dtype, shape, Presence::Unreadable, reason)});
        } else if (checkedMultiply(elementCount(shape), sizeOf(dtype)) == range[1] - range[0]) {
            result.tensors.push_back(
                {std::move(key), storedTensor(source, {dtype, std::move(shape), dataStart + range[0]})});
        } else {
            throw damaged(file, fmt::format("the bytes of '{}' do not fit its shape and dtype", key));
        }
        ranges.push_back(range);
    }
    requireTiling(std::move(ranges), source->size() - dataStart, embedded, file);
    return result;
}

Contents readSafetensors(const SourcePtr& source)
{
    SafetensorsFile file = readSafetensorsFile(source);
    Contents contents{.format = "safetensors", .tree = dictNode(), .files = {source}};
    // Room for all that is added below, since byKey points into the nodes.
    contents.tree.children.reserve(file.tensors.size() + file.metadata.size() + 1);
    for (auto& [key, tensor] : file.tensors) {
        contents.tree.children.push_back(tensorNode(std::move(key), std::move(tensor)));
    }
    if (!file.metadata.is_object()) {
        return contents;
    }
    ArenaMap<std::string_view, Tensor> byKey(file.tensors.size());
    for (const Node& node : contents.tree.children) {
        byKey.emplace(node.name, node.tensor);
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
