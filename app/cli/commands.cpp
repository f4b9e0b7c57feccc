#include "app/cli/commands.h"

#include "core/formats/model.h"
#include "core/io/error.h"
#include "core/io/parallel.h"

namespace ckptscope::cli {

void requireFree(const std::filesystem::path& output, bool force)
{
    if (std::error_code ignored; exists(output, ignored) && !(force && is_regular_file(output, ignored))) {
        throw Error(ErrorKind::Refused, output, "it already exists",
                    "Choose another name, or replace a file with --force");
    }
}

const Plan& PlanInputs::plan() const
{
    if (!modelPath && rules.excludes) {
        throw Error(ErrorKind::BadArgument, {}, "--excludes names keys of the model, and there is no model",
                    "Give one, or leave out checkpoint keys with a drop rule in --rules");
    }
    Rules loaded = loadRules(rules);
    std::array<CheckpointPtr, 2> sides;
    parallelFor(modelPath ? 2 : 1, defaultThreadCount(), [&](size_t side, unsigned /*thread*/) {
        sides[side] = side == 0 ? checkpoint.open() : openModel(*modelPath, modelOptions, nullptr);
    });
    // Never freed, which would take a tenth of a large diff's time just before the process ends.
    static const Plan* kept = nullptr;
    kept = new Plan(makePlan(sides[0], followCheckpoint(sides[1], sides[0]), std::move(loaded)));
    return *kept;
}

} // namespace ckptscope::cli
