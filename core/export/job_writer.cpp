#include "core/export/job_writer.h"

#include "core/export/manifest.h"

namespace ckptscope {

JobWriter::JobWriter(const ExportJob& job, ExportProgress progress, int64_t total, const std::stop_token& stop)
    : m_job(job),
      m_progress(std::move(progress)),
      m_total(total),
      m_files(job.options.roundToBf16, stop, [this](int64_t bytes) { advance(bytes); })
{
}

void JobWriter::skip(int64_t bytes)
{
    if (bytes > 0) {
        m_skipped += bytes;
        advance(bytes);
    }
}

void JobWriter::advance(int64_t bytes)
{
    if (m_progress) {
        const std::scoped_lock lock(m_mutex);
        m_progress(m_done += bytes, m_total);
    }
}

void JobWriter::finish(const FileLayout& layout, const WrittenData& data, const FileWriter::Sink& sink)
{
    if (layout.name == manifestName) {
        const std::vector listed(m_job.files.begin(), m_job.files.begin() + std::ssize(m_dataCrcs));
        m_files.finish(layoutPlainFile(layout.name, manifestText(listed, m_dataCrcs)), data, sink);
    } else {
        // The manifest vouches for all that follows a file's front, which may have framing between its tensors.
        std::optional<int64_t> front;
        CrcRuns rest;
        m_files.finish(layout, data, [&](int64_t offset, std::span<const std::byte> bytes) {
            sink(offset, bytes);
            if (front) {
                rest.add(offset - *front, std::ssize(bytes), crc32Of(bytes));
            }
            front = front.value_or(std::ssize(bytes));
        });
        for (size_t index = 0; index < layout.placements.size(); ++index) {
            const auto& [output, offset] = layout.placements[index];
            rest.add(offset - front.value_or(0), output.byteSize(), data[index].runs.crc());
        }
        m_dataCrcs.push_back(rest.crc());
    }
}

ExportResult JobWriter::result() const
{
    return {.warnings = m_files.warnings(),
            .wayOut = m_files.hasReadDamagedFiles() ? Remedy::CheckHealth : WayOut(),
            .nans = m_files.nans(),
            .resumedBytes = m_skipped};
}

} // namespace ckptscope
