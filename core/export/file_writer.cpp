#include "core/export/file_writer.h"

#include "core/io/error.h"
#include "core/kernels/scans.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <mutex>

namespace ckptscope {

FileWriter::FileWriter(bool roundToBf16, std::stop_token stop, std::function<void(int64_t)> written)
    : m_roundToBf16(roundToBf16),
      m_work{.stop = std::move(stop)},
      m_written(std::move(written)),
      m_converters(m_work.threads)
{
}

uint32_t FileWriter::write(const FileLayout& layout, const OutputFile& file)
{
    std::vector<Slicing> slicings;
    for (const auto& [output, offset] : layout.placements) {
        slicings.push_back({output.tensor->count(), slabLengthOf(*output.tensor, m_work.threads)});
    }
    std::mutex mutex;
    std::vector<CrcRuns> written(slicings.size());
    std::vector<int64_t> overflowed(slicings.size());
    std::vector<int64_t> nans(slicings.size());
    forEachSlab(slicings, m_work, [&](const Slab& slab, unsigned thread) {
        const auto& [output, offset] = layout.placements[slab.item];
        const auto [bytes, overflows] = read(output, slab, m_converters[thread]);
        const uint32_t crc = layout.needsCrcs ? crc32Of(bytes) : 0;
        const int64_t found = isFloat(output.dtype) ? kernels::countNans(*infoOf(output.dtype).floatType, bytes) : 0;
        const int64_t start = slab.first * sizeOf(output.dtype);
        file.write(offset + start, bytes);
        m_written(std::ssize(bytes));
        const std::scoped_lock lock(mutex);
        written[slab.item].add(start, std::ssize(bytes), crc);
        overflowed[slab.item] += overflows;
        nans[slab.item] += found;
    });

    std::vector<uint32_t> crcs;
    CrcRuns data;
    for (size_t i = 0; i < written.size(); ++i) {
        data.add(data.coveredBytes(), written[i].coveredBytes(), crcs.emplace_back(written[i].crc()));
        noteOverflows(layout.placements[i].output, overflowed[i]);
        if (nans[i] > 0) {
            m_nans[layout.placements[i].output.key] = nans[i];
        }
    }
    for (const Blob& blob : layout.framing(crcs)) {
        file.write(blob.offset, std::as_bytes(std::span(blob.bytes)));
    }
    return data.crc();
}

SlabConverter::Slab FileWriter::read(const OutputTensor& output, const Slab& slab, SlabConverter& converter) const
{
    try {
        const CrcAudit::Listening listening(*m_audit);
        return converter.read(*output.tensor, slab.first, slab.count, output.dtype,
                              m_roundToBf16 && !isExtraState(output.key));
    } catch (const Error& error) {
        const auto files = provenanceOf(*output.tensor).files;
        throw Error(error.kind(), error.file(), fmt::format("while reading '{}': {}", output.key, error.cause()),
                    error.remedies())
            .in(files.empty() ? "" : *files.begin());
    }
}

void FileWriter::noteOverflows(const OutputTensor& output, int64_t count)
{
    if (count > 0) {
        Overflow& overflow = m_overflows[m_roundToBf16 && output.dtype == DType::F32 ? DType::BF16 : output.dtype];
        overflow.values += count;
        overflow.keys.push_back(output.key);
    }
}

bool FileWriter::hasReadDamagedFiles() const
{
    return !m_audit->damagedFiles().empty();
}

std::vector<std::string> FileWriter::warnings() const
{
    std::vector<std::string> warnings;
    if (const std::set<std::string> damaged = m_audit->damagedFiles(); !damaged.empty()) {
        warnings.push_back(fmt::format("Some weights may be wrong: the bytes of {} do not match their CRC, so they "
                                       "changed after saving",
                                       listSome(std::vector(damaged.begin(), damaged.end()), 3)));
    }
    for (const auto& [dtype, overflow] : m_overflows) {
        const char* name = dtype == DType::F16 ? "fp16" : dtype == DType::F32 ? "fp32" : "bf16";
        warnings.push_back(fmt::format("{} overflowed {} and became infinite, in {}", counted(overflow.values, "value"),
                                       name, listSome(overflow.keys)));
    }
    if (!m_nans.empty()) {
        std::vector<std::string> keys;
        for (const auto& [key, count] : m_nans) {
            keys.push_back(fmt::format("{} in {}", count, key));
        }
        warnings.push_back("The output holds NaN: " + listSome(keys));
    }
    return warnings;
}

} // namespace ckptscope
