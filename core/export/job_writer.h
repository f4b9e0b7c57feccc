#pragma once

#include "core/export/export.h"
#include "core/export/file_writer.h"

namespace ckptscope {

/// What every destination needs to write a job's files in their order: progress, the manifest and the result.
class JobWriter {
public:
    /// `total` is the number of bytes that progress runs up to.
    JobWriter(const ExportJob& job, ExportProgress progress, int64_t total, const std::stop_token& stop);
    JobWriter(const JobWriter&) = delete;
    JobWriter& operator=(const JobWriter&) = delete;

    FileWriter& files() { return m_files; }
    /// Counts bytes as done that were written before.
    void skip(int64_t bytes);
    /// Writes the framing of the next file.
    void finish(const FileLayout& layout, const WrittenData& data, const FileWriter::Sink& sink);
    ExportResult result() const;

private:
    void advance(int64_t bytes);

    const ExportJob& m_job;
    ExportProgress m_progress;
    int64_t m_total;
    std::mutex m_mutex;
    int64_t m_done = 0;
    int64_t m_skipped = 0;
    std::vector<uint32_t> m_dataCrcs;
    FileWriter m_files;
};

} // namespace ckptscope
