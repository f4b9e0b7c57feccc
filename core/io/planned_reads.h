#pragma once

#include "core/io/buffer_pool.h"
#include "core/io/lazy.h"
#include "core/io/platform/scratch_file.h"
#include "core/io/read_plan.h"

#include <condition_variable>
#include <deque>
#include <list>
#include <thread>

namespace ckptscope {

/// Carries out a ReadPlan: it fetches each run once, ahead of the work if the file is far away, and lets go of it after
/// its last step.
class PlannedReads {
public:
    /// While it lives, this thread's reads are served from the runs.
    class Step {
    public:
        Step(PlannedReads& reads, size_t number);
        Step(const Step&) = delete;
        Step& operator=(const Step&) = delete;
        ~Step();

    private:
        PlannedReads& m_reads;
        size_t m_number;
        PlannedReads* m_previous;
    };

    explicit PlannedReads(ReadPlan plan);
    PlannedReads(const PlannedReads&) = delete;
    PlannedReads& operator=(const PlannedReads&) = delete;
    ~PlannedReads();

    /// Null outside a Step.
    static PlannedReads* ofThisThread();
    void read(const FileSource& file, int64_t offset, std::span<std::byte> out);

private:
    using Bytes = std::shared_ptr<std::byte>;

    struct Slot {
        ReadPlan::Run run{};
        std::atomic<size_t> stepsLeft = 0;
        /// Held while the run is fetched.
        std::mutex mutex{};
        std::atomic<bool> isFetched = false;
        Bytes bytes{};
        int64_t spilledAt = 0;
    };

    PlannedReads(ReadPlan::Schedule schedule, size_t steps);

    /// The slot is locked.
    void fetch(Slot& slot);
    /// False if the run has been let go.
    bool copyFrom(Slot& slot, int64_t offset, std::span<std::byte> out);
    void fetchAhead();
    Slot* nextAhead();

    BufferPool m_buffers;
    std::deque<Slot> m_slots;
    /// By offset.
    std::unordered_map<const FileSource*, std::vector<Slot*>> m_ofFile;
    std::vector<std::vector<Slot*>> m_ofStep;
    Lazy<std::unique_ptr<ScratchFile>> m_spill{[] { return std::make_unique<ScratchFile>(); }};

    std::mutex m_mutex;
    std::condition_variable_any m_hasMoved;
    int64_t m_aheadBytes;
    size_t m_stepsBegun = 0;
    std::deque<Slot*> m_waiting;
    /// Being fetched, or fetched before their first step has begun.
    std::list<Slot*> m_ahead;
    std::stop_source m_stop;
    std::stop_callback<std::function<void()>> m_onStop;
    std::vector<std::jthread> m_fetchers;
};

} // namespace ckptscope
