#include "core/values/health.h"

#include "core/tensor/masters.h"
#include "core/text/strings.h"
#include "core/text/wording.h"
#include "core/values/checksums.h"
#include "core/values/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

namespace ckptscope {
namespace {

using Kind = HealthEntry::Kind;

/// One tensor, under all its names.
struct Subject {
    Tensor tensor;
    std::vector<std::string> keys{};
    bool isWeight = false;
    kernels::Census census{};
    std::string failure{};
    /// What is read: the tensor as real numbers, or a master with its copy.
    std::vector<size_t> scans{};
};

struct Scan {
    size_t subject = 0;
    Tensor values;
    /// Null unless `values` are master weights.
    Tensor copy{};
    /// False for a master that is only a part of its subject.
    bool isCounted = true;
    Disagreements disagreements{};
};

void collect(const Node& node, const std::string& path, std::vector<NamedTensor>& tensors)
{
    if (node.tensor) {
        tensors.push_back({path, node.tensor});
    }
    for (const Node& child : node.children) {
        collect(child, joinPath(path, child.name), tensors);
    }
}

/// The weights, and then the tensors that lie elsewhere.
std::vector<NamedTensor> tensorsOf(const Checkpoint& checkpoint)
{
    std::set<const Recipe*> weights;
    for (const NamedTensor& weight : checkpoint.weights()) {
        weights.insert(weight.tensor.get());
    }
    std::vector<NamedTensor> tensors;
    collect(checkpoint.contents().tree, {}, tensors);
    std::erase_if(tensors, [&weights](const NamedTensor& each) { return weights.contains(each.tensor.get()); });
    tensors.insert(tensors.begin(), checkpoint.weights().begin(), checkpoint.weights().end());
    return tensors;
}

class ValueChecker {
public:
    ValueChecker(const std::vector<NamedTensor>& tensors, size_t weights)
    {
        std::unordered_map<const Recipe*, size_t> known;
        for (size_t i = 0; i < tensors.size(); ++i) {
            const auto [entry, isNew] = known.emplace(tensors[i].tensor.get(), m_subjects.size());
            if (isNew) {
                m_subjects.push_back({tensors[i].tensor, {}, i < weights});
                addScans(entry->second);
            }
            m_subjects[entry->second].keys.push_back(tensors[i].key);
        }
    }

    void run(const Work& work, Health& health)
    {
        std::vector<Slicing> slicings;
        for (const Scan& scan : m_scans) {
            std::vector tensors{scan.values.get(), scan.copy.get()};
            std::erase(tensors, nullptr);
            slicings.push_back(slicingOf(std::move(tensors), work.threads));
            health.tensors += scan.isCounted ? 1 : 0;
            health.masters += scan.copy ? 1 : 0;
        }
        std::vector<std::array<Numbers, 2>> readers(work.threads);
        forEachSlab(slicings, work, [&](const Slab& slab, unsigned thread) {
            scanSlab(m_scans[slab.item], slab, readers[thread][0], readers[thread][1]);
        });
        for (const Subject& subject : m_subjects) {
            report(subject);
        }
        for (auto& [reason, entry] : m_shared) {
            m_entries.push_back(std::move(entry));
        }
        std::ranges::move(m_entries, std::back_inserter(health.entries));
    }

private:
    void addScans(size_t index)
    {
        Subject& subject = m_subjects[index];
        if (subject.tensor->presence() != Presence::Stored) {
            return;
        }
        const auto add = [&](Scan scan) {
            subject.scans.push_back(m_scans.size());
            m_scans.push_back(std::move(scan));
        };
        const Tensor copy = copyOfMaster(*subject.tensor);
        add({index, asReal(subject.tensor), copy});
        for (const auto& pair : copy ? std::vector<Provenance::MasterPair>() : provenanceOf(*subject.tensor).masters) {
            if (pair.copy) {
                add({index, pair.master, pair.copy, false});
            }
        }
    }

    void scanSlab(Scan& scan, const Slab& slab, Numbers& values, Numbers& copies)
    {
        Subject& subject = m_subjects[scan.subject];
        try {
            values.read(*scan.values, slab.first, slab.count);
            const kernels::Census census = scan.isCounted ? values.census() : kernels::Census();
            Disagreements found;
            if (scan.copy) {
                copies.read(*scan.copy, slab.first, slab.count);
                found = disagreementsIn(values.dtype(), values.bytes(), copies.dtype(), copies.bytes());
                found.firstPlace += slab.first;
            }
            const std::scoped_lock lock(m_mutex);
            subject.census += census;
            scan.disagreements += found;
        } catch (const Error& error) {
            const std::scoped_lock lock(m_mutex);
            subject.failure = error.brief();
        }
    }

    /// One entry for all the tensors of which the same is said.
    void share(Kind kind, bool isProblem, const std::string& text, const Subject& subject)
    {
        auto& keys = m_shared.try_emplace({text, isProblem}, HealthEntry{kind, isProblem, text}).first->second.keys;
        keys.insert(keys.end(), subject.keys.begin(), subject.keys.end());
    }

    void report(const Subject& subject)
    {
        const Recipe& tensor = *subject.tensor;
        if (tensor.presence() == Presence::Unreadable || !subject.failure.empty()) {
            share(Kind::Unreadable, true, subject.failure.empty() ? tensor.reason() : subject.failure, subject);
        } else if (tensor.presence() != Presence::Stored) {
            share(Kind::NotSaved, false, tensor.reason(), subject);
        } else {
            reportValues(subject);
        }
    }

    void reportValues(const Subject& subject)
    {
        const int64_t count = m_scans[subject.scans[0]].values->count();
        if (const kernels::Census& census = subject.census; census.nonFinite() > 0) {
            // Callbacks start their best score at infinity.
            m_entries.push_back(
                {Kind::NonFinite, subject.isWeight || count > 1,
                 fmt::format("{} NaN and {} Inf among {}", census.nans, census.infinities, counted(count, "value")),
                 subject.keys});
        } else if (subject.isWeight && count > 0 && census.zeros == count && isFloat(subject.tensor->dtype())) {
            share(Kind::AllZero, false, "all values are zero", subject);
        }
        for (const size_t index : subject.scans) {
            const Scan& scan = m_scans[index];
            if (const Disagreements& found = scan.disagreements; found.count > 0) {
                m_entries.push_back(
                    {Kind::Masters, true,
                     fmt::format("{} of {} master weights do not round to their {} copy; the first is {} against {}",
                                 found.count, scan.values->count(), shortName(scan.copy->dtype()), found.first.master,
                                 found.first.copy),
                     subject.keys});
            }
        }
    }

    std::vector<Subject> m_subjects;
    std::vector<Scan> m_scans;
    std::mutex m_mutex;
    std::vector<HealthEntry> m_entries;
    std::map<std::pair<std::string, bool>, HealthEntry> m_shared;
};

} // namespace

std::string_view idOf(HealthEntry::Kind kind)
{
    switch (kind) {
    case Kind::File: return "file";
    case Kind::Checksum: return "checksum";
    case Kind::Unreadable: return "unreadable";
    case Kind::NonFinite: return "non_finite";
    case Kind::Masters: return "masters";
    case Kind::AllZero: return "all_zero";
    case Kind::NotSaved: return "not_saved";
    case Kind::Unverified: return "unverified";
    case Kind::Warning: return "warning";
    }
    return {};
}

int64_t Health::problems() const
{
    return std::ranges::count_if(entries, &HealthEntry::isProblem);
}

std::string Health::coverage() const
{
    return fmt::format("Read {}, {} and {}{}", counted(files, "file"), counted(checksums, "checksum"),
                       counted(tensors, "tensor"),
                       masters > 0 ? fmt::format(", with {} against 16-bit copies", counted(masters, "master")) : "");
}

Health checkHealth(const Checkpoint& checkpoint, const Work& work)
{
    const auto isUnreadable = [](const NamedTensor& each) { return each.tensor->presence() == Presence::Unreadable; };
    if (!checkpoint.hasValues() && std::ranges::none_of(checkpoint.weights(), isUnreadable)) {
        throw Error(ErrorKind::BadArgument, checkpoint.path(), "it has names and shapes, but no values to check",
                    "Check the checkpoint that it was made from");
    }
    Health health;
    const std::vector<NamedTensor> tensors = tensorsOf(checkpoint);
    checkFiles(checkpoint.contents(), tensors, work.stage(0, 0.4), health);
    ValueChecker(tensors, checkpoint.weights().size()).run(work.stage(health.checksums > 0 ? 0.4 : 0, 1), health);
    for (const std::string& warning : checkpoint.contents().warnings) {
        const auto isNamedIn = [&warning](const HealthEntry& entry) {
            return entry.kind == Kind::File && !entry.file.empty() &&
                   contains(warning, std::filesystem::path(entry.file).filename().string());
        };
        const bool isFault = std::ranges::count(checkpoint.contents().faults, warning) > 0 &&
                             std::ranges::none_of(health.entries, isNamedIn);
        health.entries.push_back({isFault ? Kind::File : Kind::Warning, isFault, warning});
    }
    std::ranges::stable_partition(health.entries, &HealthEntry::isProblem);
    return health;
}

std::optional<Health> healthOfFailure(const Error& error, const std::filesystem::path& path)
{
    std::error_code ignored;
    const ErrorKind kind = error.kind();
    if (kind != ErrorKind::Truncated && kind != ErrorKind::Damaged && kind != ErrorKind::Empty &&
        (kind != ErrorKind::NotFound || !exists(path, ignored))) {
        return std::nullopt;
    }
    return Health{
        {{Kind::File, true, error.cause() + (error.wayOut().empty() ? "" : ". " + error.wayOut()), {}, error.file()}}};
}

} // namespace ckptscope
