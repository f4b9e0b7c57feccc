#include "core/export/layout.h"
#include "core/export/writers/carried_metadata.h"
#include "core/export/writers/writer.h"
#include "core/formats/runs/authorship.h"
#include "core/formats/safetensors/safetensors.h"
#include "core/io/checked.h"
#include "core/io/little_endian.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace ckptscope {
namespace {

void requireExpressible(const OutputTensor& output)
{
    if (!infoOf(output.dtype).inSafetensors || output.key == "__metadata__") {
        throw Error(
            ErrorKind::Refused, {},
            fmt::format("safetensors cannot hold '{}', a {} tensor", output.key, infoOf(output.dtype).torchName),
            "Export to a torch file (.pt), or drop it with a rule");
    }
}

} // namespace

FileLayout layoutPlainFile(std::string name, std::string bytes)
{
    FileLayout file{std::move(name), std::ssize(bytes)};
    file.framing = [bytes = std::move(bytes)](auto /*crcs*/) { return std::vector<Blob>{{0, bytes}}; };
    return file;
}

FileLayout layoutSafetensors(std::string name, std::span<const OutputTensor> tensors)
{
    return layoutSafetensors(std::move(name), tensors, Json::object());
}

FileLayout layoutSafetensors(std::string name, std::span<const OutputTensor> tensors, const Json& metadata)
{
    // The format allows no padding, so larger elements go first to keep every tensor aligned.
    std::vector<size_t> order(tensors.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return sizeOf(tensors[i].dtype); });
    std::vector<int64_t> offsets(tensors.size());
    int64_t dataBytes = 0;
    for (const size_t i : order) {
        offsets[i] = dataBytes;
        dataBytes = checkedAdd(dataBytes, tensors[i].byteSize());
    }

    std::string json(exportedHeaderStart);
    for (const auto& [entry, text] : metadata.items()) {
        json += fmt::format(",{}:{}", Json(entry).dump(), text.dump());
    }
    json += '}';
    for (size_t i = 0; i < tensors.size(); ++i) {
        requireExpressible(tensors[i]);
        Json entry = describeTensor(tensors[i].dtype, tensors[i].tensor->shape());
        entry["data_offsets"] = {offsets[i], offsets[i] + tensors[i].byteSize()};
        json += fmt::format(",{}:{}", Json(tensors[i].key).dump(), entry.dump());
    }
    json += '}';
    json.append((8 - json.size() % 8) % 8, ' ');
    if (std::ssize(json) > maxSafetensorsHeaderBytes) {
        throw Error(ErrorKind::Refused, {}, "the header would pass the 100 MB that safetensors allows",
                    "Export to a folder of smaller shards, or to a torch file");
    }
    std::string header;
    appendLittle<uint64_t>(header, json.size());

    FileLayout file = layoutPlainFile(std::move(name), header + json);
    for (const size_t i : order) {
        file.placements.push_back({tensors[i], file.size + offsets[i]});
    }
    file.size += dataBytes;
    return file;
}

OutputWriter safetensorsWriter()
{
    const auto layOut = [](const Plan& plan, Selection& selection, const ExportOptions& /*options*/) {
        return std::vector{layoutSafetensors({}, selection.tensors, carriedMetadata(plan, selection))};
    };
    return {.format = OutputFormat::Safetensors,
            .name = "safetensors",
            .label = "safetensors file",
            .endings = {".safetensors"},
            .layOut = layOut};
}

} // namespace ckptscope
