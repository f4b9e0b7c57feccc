#pragma once

#include "core/export/draft/journal.h"
#include "core/export/job_writer.h"

namespace ckptscope {

/// An export's files on a disk, before they take the target's place. Any number of processes may write to one draft,
/// also the same bytes twice, because its fingerprint makes sure that they all write the same.
class Draft {
public:
    /// A new one. Unfinished drafts of the same target are deleted.
    static Draft create(const ExportJob& job);
    /// One that an export with the same fingerprint has left, if there is any.
    static std::optional<Draft> find(const ExportJob& job);
    /// The bytes that its journals claim, without joining it or checking them. Unset if there is no such draft.
    static std::optional<int64_t> claimedBytes(const std::filesystem::path& target, const std::string& fingerprint);

    /// It then outlives this process, and can be found.
    void keep();
    /// How much of the output needs no more room on the disk.
    int64_t takenBytes() const;

    OutputFile open(size_t file) const;
    /// Those of the journals' stretches that touch `wanted`, and whose bytes are really there.
    WrittenData checked(size_t file, const OutputFile& output, const std::vector<Stretch>& wanted,
                        const std::stop_token& stop) const;
    /// Writes what is missing of `wanted`.
    void fill(size_t file, const OutputFile& output, const std::vector<Stretch>& wanted, WrittenData& data,
              JobWriter& writer);
    /// Brings the journal up to date.
    void note(JobWriter& writer);
    const std::set<std::string>& damagedSources() const { return m_earlier.damagedSources; }

    /// Of all who share the draft, only one succeeds.
    void publish();

private:
    Draft(const ExportJob& job, std::unique_ptr<AtomicOutput> output, JournalEntries earlier);

    std::filesystem::path pathOf(const std::filesystem::path& top, size_t file) const;
    Error takenAway() const;

    const ExportJob& m_job;
    std::filesystem::path m_target;
    std::unique_ptr<AtomicOutput> m_output;
    JournalEntries m_earlier;
    Journal m_journal;
};

} // namespace ckptscope
