#include "core/formats/format.h"

#include "core/formats/spec/spec.h"
#include "core/io/error.h"

namespace ckptscope {
namespace {

Contents readSpecFile(const Candidate& file, bool /*useMasters*/)
{
    const std::string& name = file.source()->name();
    const Json json = readJson(*memorySource(name, file.jsonText()));
    if (!looksLikeSpec(json)) {
        throw Error(ErrorKind::NotACheckpoint, name, "it is JSON, but neither a model spec nor an index of shards",
                    json.contains("rules") ? Remedy::OpenAsRules
                                           : WayOut("Open the weights, or the folder that holds them"));
    }
    return readSpec(file.source(), json);
}

} // namespace

Format modelSpecFormat()
{
    return {
        .id = specFormatId,
        .name = "Model spec",
        .endings = {".json"},
        .claims = [](const Candidate& file) { return startsLikeJson(file.head()); },
        .read = readSpecFile,
    };
}

} // namespace ckptscope
