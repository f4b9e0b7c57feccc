#include "core/formats/format.h"

#include "core/formats/torch/torch_file.h"

#include <algorithm>

namespace ckptscope {
namespace {

bool isTorchSave(const Candidate& each)
{
    if (each.isFolder()) {
        const Folder& folder = *each.folder();
        return std::ranges::binary_search(folder.list(), "data.pkl") &&
               (folder.hasFile("version") || folder.hasFile(".data/version"));
    }
    return looksLikeZip(each.head()) || looksLikeLegacyTorch(each.head());
}

} // namespace

Format torchFormat()
{
    return {
        .id = "torch",
        .name = "PyTorch file",
        .endings = {".pt", ".pth", ".bin", ".ckpt", ".th", ".pth.tar"},
        .isTensorFile = true,
        .claims = isTorchSave,
        .read =
            [](const Candidate& each, bool /*useMasters*/) {
                return each.isFolder() ? readUnzippedTorch(each.folder()) : readTorch(each.source());
            },
        .wholeOf =
            [](const Location& part) {
                return part.file == "data.pkl" && part.folder->hasFolder("data") &&
                               isTorchSave(Candidate(Location{part.folder, {}}))
                           ? part.folder
                           : nullptr;
            },
    };
}

} // namespace ckptscope
