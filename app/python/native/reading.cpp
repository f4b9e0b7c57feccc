#include "app/python/native/reading.h"

#include "core/export/value_faults.h"
#include "core/export/verify.h"
#include "core/io/crc_audit.h"
#include "core/io/platform/memory.h"
#include "core/tensor/convert.h"
#include "core/tensor/pieces.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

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

/// Fills the caller's memory on all threads, and notes what is wrong with the values.
class MemoryFiller {
public:
    explicit MemoryFiller(const Work& work) : m_work(work), m_converters(work.threads) {}

    void add(const OutputTensor& part, std::byte* memory)
    {
        preferLargePages({memory, static_cast<size_t>(part.byteSize())});
        m_parts.push_back({part, memory});
        // Longer than for a file, since two threads that touch one large page at once both clear one.
        m_slicings.emplace_back(slicingOf({part.tensor.get()}, m_work.threads)).slabLength *=
            part.tensor->isTransposed() ? 1 : 2;
    }

    void run()
    {
        forEachSlab(m_slicings, m_work, [this](const Slab& slab, unsigned thread) {
            fill(m_parts[slab.item], slab.first, slab.count, m_converters[thread]);
        });
    }

    std::vector<std::string> warnings()
    {
        std::vector<std::string> warnings;
        if (const std::set<std::string> damaged = m_audit.damagedFiles(); !damaged.empty()) {
            warnings.push_back(damageWarning(damaged));
        }
        for (const auto& [dtype, overflow] : m_overflows) {
            warnings.push_back(overflowWarning(dtype, overflow.values, {overflow.keys.begin(), overflow.keys.end()}));
        }
        return warnings;
    }

private:
    struct Part {
        OutputTensor output;
        std::byte* memory = nullptr;
    };
    struct Overflow {
        int64_t values = 0;
        std::set<std::string> keys;
    };

    void fill(const Part& part, int64_t first, int64_t count, SlabConverter& converter)
    {
        const auto& [key, tensor, dtype] = part.output;
        const std::span out(part.memory + first * sizeOf(dtype), count * sizeOf(dtype));
        touchPages(out);
        int64_t overflows = 0;
        try {
            const CrcAudit::Listening listening(m_audit);
            if (dtype == tensor->dtype()) {
                readSlab(*tensor, first, count, out.data());
            } else {
                const SlabConverter::Slab cast = converter.read(*tensor, first, count, dtype);
                std::ranges::copy(cast.bytes, out.begin());
                overflows = cast.overflows;
            }
        } catch (const Error& error) {
            throw failureIn(part.output, error);
        }
        if (overflows > 0) {
            const std::scoped_lock lock(m_mutex);
            m_overflows[dtype].values += overflows;
            m_overflows[dtype].keys.insert(key);
        }
    }

    const Work& m_work;
    std::vector<Part> m_parts;
    std::vector<Slicing> m_slicings;
    std::vector<SlabConverter> m_converters;
    CrcAudit m_audit;
    std::mutex m_mutex;
    std::map<DType, Overflow> m_overflows;
};

} // namespace

Json readInto(const ExportJob& job, const Json& request, const Work& work)
{
    ExportJob asked{.options = job.options};
    MemoryFiller filler(work);
    for (const Json& read : request.at("reads")) {
        filler.add(asked.selection.tensors.emplace_back(partAskedFor(job, read)),
                   std::bit_cast<std::byte*>(read.at("address").get<uintptr_t>()));
    }
    verifySources(asked, work.stop);
    filler.run();
    return {{"warnings", filler.warnings()}};
}

} // namespace ckptscope::python
