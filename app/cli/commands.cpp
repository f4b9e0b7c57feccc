#include "app/cli/commands.h"

#include "core/formats/model.h"
#include "core/io/error.h"

namespace ckptscope::cli {

void requireFree(const std::filesystem::path& output, bool force)
{
    if (std::error_code ignored; exists(output, ignored) && !(force && is_regular_file(output, ignored))) {
        throw Error(ErrorKind::Refused, output, "it already exists",
                    "Choose another name, or replace a file with --force");
    }
}

Plan PlanInputs::plan() const
{
    if (!modelPath && rules.excludes) {
        throw Error(ErrorKind::BadArgument, {}, "--excludes names keys of the model, and there is no model",
                    "Give one, or leave out checkpoint keys with a drop rule in --rules");
    }
    Rules loaded = loadRules(rules);
    const CheckpointPtr opened = checkpoint.open();
    return makePlan(opened, modelPath ? openModel(*modelPath, modelOptions, opened) : nullptr, std::move(loaded));
}

} // namespace ckptscope::cli
