#include "core/export/file_writer.h"

#include "core/export/value_faults.h"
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

std::vector<Stretch> stretchesOf(const FileLayout& layout)
{
    std::vector<Stretch> stretches;
    for (const Placement& placement : layout.placements) {
        stretches.push_back({stretches.size(), 0, placement.output.byteSize()});
    }
    return stretches;
}

uint32_t FileWriter::write(const FileLayout& layout, const OutputFile& file)
{
    const Sink sink = std::bind_front(&OutputFile::write, &file);
    WrittenData data(layout.placements.size());
    fill(layout, stretchesOf(layout), sink, std::bind_front(&WrittenData::add, &data));
    const uint32_t crc = finish(layout, data, sink);
    return layout.needsCrcs ? crc : 0;
}

void FileWriter::fill(const FileLayout& layout, const std::vector<Stretch>& stretches, const Sink& sink,
                      const std::function<void(const WrittenStretch&)>& done)
{
    std::vector<Slicing> slicings;
    for (const auto& [placement, start, length] : stretches) {
        const OutputTensor& output = layout.placements[placement].output;
        Slicing& slicing = slicings.emplace_back(slicingOf({output.tensor.get()}, m_work.threads));
        slicing.first = start / sizeOf(output.dtype);
        slicing.count = length / sizeOf(output.dtype);
    }
    std::mutex mutex;
    forEachSlab(slicings, m_work, [&](const Slab& slab, unsigned thread) {
        const size_t placement = stretches[slab.item].placement;
        const auto& [output, offset] = layout.placements[placement];
        const auto [bytes, overflows] = read(output, slab, m_converters[thread]);
        const WrittenStretch written{{placement, slab.first * sizeOf(output.dtype), std::ssize(bytes)},
                                     crc32Of(bytes),
                                     overflows,
                                     isFloat(output.dtype) ? kernels::countNans(*infoOf(output.dtype).floatType, bytes)
                                                           : 0};
        sink(offset + written.start, bytes);
        m_written(written.length);
        const std::scoped_lock lock(mutex);
        done(written);
    });
}

uint32_t FileWriter::finish(const FileLayout& layout, const WrittenData& data, const Sink& sink)
{
    std::vector<uint32_t> crcs;
    CrcRuns all;
    for (size_t i = 0; i < layout.placements.size(); ++i) {
        const OutputTensor& output = layout.placements[i].output;
        if (data[i].runs.coveredBytes() != output.byteSize()) {
            throw std::logic_error("a tensor of the output has a hole");
        }
        all.add(all.coveredBytes(), output.byteSize(), crcs.emplace_back(data[i].runs.crc()));
        noteOverflows(output, data[i].overflows);
        if (data[i].nans > 0) {
            m_nans[output.key] += data[i].nans;
        }
    }
    for (const Blob& blob : layout.framing(crcs)) {
        sink(blob.offset, std::as_bytes(std::span(blob.bytes)));
    }
    return all.crc();
}

SlabConverter::Slab FileWriter::read(const OutputTensor& output, const Slab& slab, SlabConverter& converter) const
{
    try {
        const CrcAudit::Listening listening(*m_audit);
        return converter.read(*output.tensor, slab.first, slab.count, output.dtype,
                              m_roundToBf16 && !isExtraState(output.key));
    } catch (const Error& error) {
        throw failureIn(output, error);
    }
}

void FileWriter::noteOverflows(const OutputTensor& output, int64_t count)
{
    if (count > 0) {
        Overflow& overflow = m_overflows[m_roundToBf16 && output.dtype == DType::F32 ? DType::BF16 : output.dtype];
        overflow.values += count;
        if (overflow.keys.empty() || overflow.keys.back() != output.key) { // a tensor may be written in chunks
            overflow.keys.push_back(output.key);
        }
    }
}

bool FileWriter::hasReadDamagedFiles() const
{
    return !m_audit->damagedFiles().empty() || !m_damagedElsewhere.empty();
}

std::vector<std::string> FileWriter::warnings() const
{
    std::vector<std::string> warnings;
    std::set<std::string> damaged = m_audit->damagedFiles();
    damaged.insert(m_damagedElsewhere.begin(), m_damagedElsewhere.end());
    if (!damaged.empty()) {
        warnings.push_back(damageWarning(damaged));
    }
    for (const auto& [dtype, overflow] : m_overflows) {
        warnings.push_back(overflowWarning(dtype, overflow.values, overflow.keys));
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
