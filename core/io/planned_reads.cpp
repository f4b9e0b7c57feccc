#include "core/io/planned_reads.h"

#include "core/io/stopping.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ckptscope {
namespace {

thread_local PlannedReads* followedReads = nullptr;

} // namespace

PlannedReads::Step::Step(PlannedReads& reads, size_t number)
    : m_reads(reads), m_number(number), m_previous(std::exchange(followedReads, &reads))
{
    const std::scoped_lock lock(reads.m_mutex);
    reads.m_stepsBegun = std::max(reads.m_stepsBegun, number + 1);
    reads.m_hasMoved.notify_one();
}

PlannedReads::Step::~Step()
{
    followedReads = m_previous;
    for (Slot* slot : m_reads.m_ofStep[m_number]) {
        if (--slot->stepsLeft == 0) {
            const std::scoped_lock lock(slot->mutex);
            slot->bytes.reset();
        }
    }
}

PlannedReads::PlannedReads(ReadPlan plan) : PlannedReads(plan.takeSchedule(), plan.steps()) {}

PlannedReads::PlannedReads(ReadPlan::Schedule schedule, size_t steps)
    : m_buffers(schedule.idleBytes),
      m_ofStep(steps),
      m_aheadBytes(schedule.aheadBytes),
      m_onStop(currentStop(), [this] { m_stop.request_stop(); })
{
    size_t fetchers = 0;
    for (ReadPlan::Run& run : schedule.runs) {
        Slot& slot = m_slots.emplace_back();
        slot.run = std::move(run);
        slot.stepsLeft = slot.run.steps.size();
        m_ofFile[slot.run.file].push_back(&slot);
        for (const uint32_t step : slot.run.steps) {
            m_ofStep[step].push_back(&slot);
        }
        if (const unsigned ahead = slot.run.file->cost().ahead; ahead > 0) {
            m_waiting.push_back(&slot);
            fetchers = std::max<size_t>(fetchers, ahead);
        }
    }
    for (auto& [file, slots] : m_ofFile) {
        std::ranges::sort(slots, {}, [](const Slot* slot) { return slot->run.start; });
    }
    try {
        for (fetchers = std::min(fetchers, m_waiting.size()); fetchers > 0; --fetchers) {
            m_fetchers.emplace_back([this] { fetchAhead(); });
        }
    } catch (const std::system_error&) {
        return; // under a limit on threads, fewer are in flight
    }
}

PlannedReads::~PlannedReads()
{
    m_stop.request_stop();
}

PlannedReads* PlannedReads::ofThisThread()
{
    return followedReads;
}

void PlannedReads::read(const FileSource& file, int64_t offset, std::span<std::byte> out)
{
    const int64_t end = offset + std::ssize(out);
    const auto part = [&](int64_t from, int64_t to) { return out.subspan(from - offset, to - from); };
    int64_t done = offset;
    if (const auto found = m_ofFile.find(&file); found != m_ofFile.end()) {
        const std::vector<Slot*>& slots = found->second;
        for (auto slot = std::ranges::upper_bound(slots, offset, {}, [](const Slot* each) { return each->run.end; });
             slot != slots.end() && (*slot)->run.start < end; ++slot) {
            const int64_t from = std::max(offset, (*slot)->run.start);
            const int64_t to = std::min(end, (*slot)->run.end);
            if (copyFrom(**slot, from, part(from, to))) {
                if (done < from) {
                    file.readUnplanned(done, part(done, from));
                }
                done = to;
            }
        }
    }
    if (done < end) {
        file.readUnplanned(done, part(done, end));
    }
}

void PlannedReads::fetch(Slot& slot)
{
    if (slot.isFetched || slot.stepsLeft == 0) {
        return;
    }
    Bytes bytes = m_buffers.take(slot.run.length());
    const std::span all(bytes.get(), slot.run.length());
    slot.run.file->fetch(slot.run.start, all);
    if (slot.run.isSpilled) {
        slot.spilledAt = m_spill.get()->append(all);
    } else {
        slot.bytes = std::move(bytes);
    }
    slot.isFetched = true;
}

bool PlannedReads::copyFrom(Slot& slot, int64_t offset, std::span<std::byte> out)
{
    std::unique_lock lock(slot.mutex);
    fetch(slot);
    const Bytes bytes = slot.bytes;
    const bool isOnDisk = slot.run.isSpilled && slot.isFetched;
    lock.unlock();
    if (isOnDisk) {
        m_spill.get()->read(slot.spilledAt + offset - slot.run.start, out);
    } else if (bytes) {
        std::memcpy(out.data(), bytes.get() + (offset - slot.run.start), out.size());
    }
    return isOnDisk || bytes;
}

void PlannedReads::fetchAhead()
{
    const StopScope scope(m_stop.get_token());
    try {
        while (Slot* slot = nextAhead()) {
            const std::scoped_lock lock(slot->mutex);
            fetch(*slot);
        }
    } catch (const std::exception&) {
        m_stop.request_stop(); // the step that needs the run tries again, and reports it
    }
}

PlannedReads::Slot* PlannedReads::nextAhead()
{
    std::unique_lock lock(m_mutex);
    const auto hasRoom = [this] {
        m_ahead.remove_if([this](const Slot* slot) {
            return slot->stepsLeft == 0 || (slot->isFetched && slot->run.steps.front() < m_stepsBegun);
        });
        constexpr size_t mostAhead = 512;
        int64_t bytes = 0;
        std::ranges::for_each(m_ahead, [&bytes](const Slot* slot) { bytes += slot->run.length(); });
        return m_waiting.empty() ||
               (bytes + m_waiting.front()->run.length() <= m_aheadBytes && m_ahead.size() < mostAhead);
    };
    const bool goesOn = m_hasMoved.wait(lock, m_stop.get_token(), hasRoom) && !m_stop.stop_requested();
    m_hasMoved.notify_one(); // there may be room for the next as well
    if (!goesOn || m_waiting.empty()) {
        return nullptr;
    }
    m_ahead.push_back(m_waiting.front());
    m_waiting.pop_front();
    return m_ahead.back();
}

} // namespace ckptscope
