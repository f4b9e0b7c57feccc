#include "core/formats/format.h"

#include "core/formats/torch/torch_file.h"
#include "core/io/error.h"

namespace ckptscope {
namespace {

std::optional<std::string> refuseUnzipped(const Folder& folder)
{
    if (folder.hasFile("data.pkl") && folder.hasFile("version") && folder.hasFolder("data")) {
        throw Error(ErrorKind::NotACheckpoint, folder.path(), "it is a torch.save file that was unzipped",
                    "Open the file that it came from, or zip the folder again");
    }
    return std::nullopt;
}

} // namespace

Format torchFormat()
{
    return {
        .id = "torch",
        .name = "PyTorch file",
        .endings = {".pt", ".pth", ".bin", ".ckpt", ".th", ".pth.tar"},
        .isTensorFile = true,
        .claims = [](const Candidate& file) { return looksLikeZip(file.head()) || looksLikeLegacyTorch(file.head()); },
        .read = [](const Candidate& file, bool /*useMasters*/) { return readTorch(file.source()); },
        .fileIn = refuseUnzipped,
    };
}

} // namespace ckptscope
