#include "core/export/verify.h"

#include "core/formats/ranks/state_dict.h"
#include "core/io/error.h"
#include "core/io/parallel.h"
#include "core/io/planned_reads.h"
#include "core/io/stopping.h"
#include "core/tensor/masters.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

void requireAgreement(const OutputTensor& output)
{
    for (const auto& [master, copy] : provenanceOf(*output.tensor).masters) {
        if (const auto found = copy ? findDisagreement(*master, *copy) : std::nullopt) {
            const std::set<std::string> files = provenanceOf(*master).files;
            throw Error(
                ErrorKind::MasterMismatch, listSome(std::vector(files.begin(), files.end()), 2),
                fmt::format("the master weights of '{}' do not round to its {} copy ({} against {}), so the files "
                            "may come from different saves",
                            output.key, shortName(copy->dtype()), found->master, found->copy),
                Remedy::TrustMasters);
        }
    }
}

} // namespace

void requireFiles(const std::vector<OutputTensor>& tensors)
{
    Provenance all;
    for (const OutputTensor& output : tensors) {
        output.tensor->trace(all);
    }
    std::vector<std::string> faults;
    for (const auto& [file, needed] : all.unopened) {
        try {
            if (file->size() < needed) {
                faults.push_back(fmt::format("{} is truncated at {} of {} bytes", file->name(), file->size(), needed));
            }
        } catch (const Error& error) {
            faults.push_back(faultOf(file->name(), error));
        }
    }
    if (!faults.empty()) {
        std::ranges::sort(faults, naturalLess);
        throw Error(ErrorKind::Truncated, {}, listSome(faults), "Copy the whole checkpoint again, or use another step");
    }
}

void verifySources(const ExportJob& job, const std::stop_token& stop)
{
    const StopScope scope(stop);
    const std::vector<OutputTensor>& tensors = job.selection.tensors;
    requireFiles(tensors);
    if (job.options.trustMasters) {
        return;
    }
    ReadPlan plan;
    std::vector<const OutputTensor*> withMasters;
    for (const OutputTensor& output : tensors) {
        const auto masters = provenanceOf(*output.tensor).masters;
        if (!masters.empty()) {
            withMasters.push_back(&output);
            plan.beginStep(0);
        }
        for (const auto& [master, copy] : masters) {
            if (copy) {
                expectComparison(*master, *copy, plan);
            }
        }
    }
    PlannedReads reads(std::move(plan));
    parallelFor(withMasters.size(), defaultThreadCount(), [&](size_t index, unsigned /*thread*/) {
        throwIfStopped();
        const PlannedReads::Step step(reads, index);
        requireAgreement(*withMasters[index]);
    });
}

} // namespace ckptscope
