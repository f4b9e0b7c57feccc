#include "app/python/native/reading.h"

#include "core/export/verify.h"
#include "core/io/crc_audit.h"
#include "core/io/error.h"
#include "core/io/platform/memory.h"
#include "core/tensor/convert.h"
#include "core/tensor/pieces.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <cstring>

namespace ckptscope::python {
namespace {

OutputTensor partAskedFor(const ExportJob& job, const Json& read)
{
    OutputTensor part = job.selection.tensors.at(read.at("index").get<size_t>());
    if (part.tensor->presence() != Presence::Stored) {
        throw Error(ErrorKind::Refused, job.inputs.at(0),
                    fmt::format("'{}' has no values: {}", part.key,
                                part.tensor->reason().empty() ? "a model spec has none" : part.tensor->reason()));
    }
    part.dtype = dtypeOfTorchName(read.at("dtype").get<std::string>()).value();
    if (read.contains("size") && read["size"].get<Shape>() != part.tensor->shape()) {
        part.tensor = boxOf(part.tensor, {read.at("start").get<Shape>(), read["size"].get<Shape>()});
    }
    return part;
}

} // namespace

Json readInto(const ExportJob& job, const Json& request, const Work& work)
{
    ExportJob asked{.options = job.options};
    std::vector<OutputTensor>& parts = asked.selection.tensors;
    std::vector<std::byte*> places;
    std::vector<Slicing> slicings;
    for (const Json& read : request.at("reads")) {
        const OutputTensor& part = parts.emplace_back(partAskedFor(job, read));
        places.push_back(std::bit_cast<std::byte*>(read.at("address").get<uintptr_t>()));
        preferLargePages({places.back(), static_cast<size_t>(part.byteSize())});
        slicings.push_back(slicingOf({part.tensor.get()}, work.threads));
    }
    verifySources(asked, work.stop);

    CrcAudit audit;
    std::vector<SlabConverter> converters(work.threads);
    std::mutex mutex;
    std::set<std::string> overflowing;
    forEachSlab(slicings, work, [&](const Slab& slab, unsigned thread) {
        const auto& [key, tensor, dtype] = parts[slab.item];
        std::byte* out = places[slab.item] + slab.first * sizeOf(dtype);
        const CrcAudit::Listening listening(audit);
        try {
            if (dtype == tensor->dtype()) {
                return readSlab(*tensor, slab.first, slab.count, out);
            }
            const auto [bytes, overflows] = converters[thread].read(*tensor, slab.first, slab.count, dtype);
            std::memcpy(out, bytes.data(), bytes.size());
            if (overflows > 0) {
                const std::scoped_lock lock(mutex);
                overflowing.insert(key);
            }
        } catch (const Error& error) {
            throw Error(error.kind(), error.file(), fmt::format("while reading '{}': {}", key, error.cause()),
                        error.remedies())
                .in(job.inputs.at(0));
        }
    });

    Json warnings = Json::array();
    if (!overflowing.empty()) {
        warnings.push_back("Values were too large for their new type, and became infinite, in " +
                           listSome(std::vector(overflowing.begin(), overflowing.end())));
    }
    for (const std::string& file : audit.damagedFiles()) {
        warnings.push_back(file + " does not match its CRC checksums, so some of the values are damaged");
    }
    return {{"warnings", std::move(warnings)}};
}

} // namespace ckptscope::python
