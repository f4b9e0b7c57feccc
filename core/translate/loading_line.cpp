#include "core/translate/loading_line.h"

#include "core/export/destination.h"
#include "core/places/place.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope {
namespace {

std::string folderLine(const ExportJob& job, const std::string& path)
{
    const auto fileNamed = [&job](std::string_view name) {
        return std::ranges::find(job.files, name, &FileLayout::name);
    };
    if (fileNamed("adapter_config.json") != job.files.end()) {
        return fmt::format("import peft; model = peft.PeftModel.from_pretrained(model, {})", path);
    }
    const auto file = fileNamed("config.json");
    const Json config = file == job.files.end() ? Json() : Json::parse(file->framing({}).at(0).bytes);
    const Json& architectures = member(config, "architectures");
    const bool isOfTransformers = architectures.is_array() && !architectures.empty();
    const Json& name = isOfTransformers ? architectures[0] : member(config, "_class_name");
    // The name comes from a file, and must not become code. A class with its own code is in neither library.
    if (name.is_string() && !config.contains("auto_map") && RE2::FullMatch(name.get<std::string>(), R"([A-Z]\w*)")) {
        return fmt::format("import {0}; model = {0}.{1}.from_pretrained({2})",
                           isOfTransformers ? "transformers" : "diffusers", name.get<std::string>(), path);
    }
    return fmt::format("import pathlib, safetensors.torch; model.load_state_dict({{key: tensor for shard in "
                       "pathlib.Path({}).glob(\"*.safetensors\") for key, tensor in "
                       "safetensors.torch.load_file(shard).items()}}{})",
                       path, job.selection.leftOut.empty() ? "" : ", strict=False");
}

} // namespace

std::string loadingLine(const ExportJob& job)
{
    // What lies in a bucket is loaded from a downloaded copy.
    return loadingLine(job,
                       hasScheme(job.options.output) ? targetOf(job.options).filename() : absolute(job.options.output));
}

std::string loadingLine(const ExportJob& job, const std::string& output)
{
    // A JSON string is a Python one too.
    const std::string path = Json(output).dump(-1, ' ', false, Json::error_handler_t::replace);
    const char* strictness = job.selection.leftOut.empty() ? "" : ", strict=False";
    if (job.format == OutputFormat::Folder) {
        return folderLine(job, path);
    }
    if (job.format == OutputFormat::Dcp) {
        return fmt::format(
            "import torch.distributed.checkpoint as dcp; dcp.load(model.state_dict(), checkpoint_id={}{})", path,
            job.selection.leftOut.empty() ? "" : ", planner=dcp.DefaultLoadPlanner(allow_partial_load=True)");
    }
    if (job.format == OutputFormat::Safetensors) {
        return fmt::format("import safetensors.torch; model.load_state_dict(safetensors.torch.load_file({}){})", path,
                           strictness);
    }
    return fmt::format("import torch; model.load_state_dict(torch.load({}, weights_only=True){}{})", path,
                       job.options.wrap == Wrap::None ? "" : R"(["state_dict"])", strictness);
}

} // namespace ckptscope
