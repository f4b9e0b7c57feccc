#pragma once

#include "core/export/layout.h"
#include "core/export/written.h"
#include "core/io/crc_audit.h"
#include "core/io/platform/atomic_output.h"
#include "core/tensor/convert.h"
#include "core/values/slabs.h"

#include <map>

namespace ckptscope {

/// Fills the files of one export, each from its layout and on all threads.
class FileWriter {
public:
    /// `written` gets the size of each slab, from the writing threads.
    FileWriter(bool roundToBf16, std::stop_token stop, std::function<void(int64_t)> written);

    /// Returns the CRC-32 of its tensor data, if the layout needs CRCs.
    uint32_t write(const FileLayout& layout, const OutputFile& file);

    /// Takes bytes for a place in the file, from any thread.
    using Sink = std::function<void(int64_t offset, std::span<const std::byte> bytes)>;
    /// The two halves of `write`. The first writes these stretches, and tells of each slab, one at a time.
    void fill(const FileLayout& layout, const std::vector<Stretch>& stretches, const Sink& sink,
              const std::function<void(const WrittenStretch&)>& done);
    /// The second writes the framing, once all the data is there.
    uint32_t finish(const FileLayout& layout, const WrittenData& data, const Sink& sink);

    /// Sources that do not match their CRCs: those found so far, and one that another writer found.
    std::set<std::string> damagedSoFar() const { return m_audit->damagedSoFar(); }
    void noteDamaged(const std::string& file) { m_damagedElsewhere.insert(file); }

    /// Of the values that are NaN or have overflowed so far, and of sources that do not match their CRCs.
    std::vector<std::string> warnings() const;
    bool hasReadDamagedFiles() const;
    const std::map<std::string, int64_t>& nans() const { return m_nans; }

private:
    struct Overflow {
        int64_t values = 0;
        std::vector<std::string> keys;
    };

    SlabConverter::Slab read(const OutputTensor& output, const Slab& slab, SlabConverter& converter) const;
    void noteOverflows(const OutputTensor& output, int64_t count);

    bool m_roundToBf16;
    Work m_work;
    std::function<void(int64_t)> m_written;
    std::vector<SlabConverter> m_converters;
    std::map<DType, Overflow> m_overflows;
    std::map<std::string, int64_t> m_nans;
    std::unique_ptr<CrcAudit> m_audit = std::make_unique<CrcAudit>();
    std::set<std::string> m_damagedElsewhere;
};

/// All of a file's tensor data.
std::vector<Stretch> stretchesOf(const FileLayout& layout);

} // namespace ckptscope
