#include "core/formats/foreign.h"

#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <array>

namespace ckptscope {
namespace {

struct ForeignFormat {
    size_t offset;
    std::string_view magic;
    std::string_view what;
    std::string_view wayOut;
};

constexpr std::string_view unpack = "Unpack it, and open what is inside";
constexpr std::string_view saveArrays =
    "Load it with its own library, save its arrays by name with numpy.savez, and open that";

constexpr auto foreignFormats = std::to_array<ForeignFormat>({
    {0, "version https://git-lfs", "a Git LFS pointer, not the weights", "Run `git lfs pull` in the repository"},
    {0, "/annex/objects/", "a git-annex pointer, not the weights", "Run `git annex get` in the repository"},
    {0, "\x1f\x8b", "compressed with gzip", "Give its own path; if it lies in another archive, unpack that"},
    {0, "\x28\xb5\x2f\xfd", "compressed with zstd", unpack},
    {0, "x^", "compressed with zlib, as joblib does", "Load it with joblib, and dump it without compression"},
    {0, "BZh", "compressed with bzip2", unpack},
    {1, "7zXZ", "compressed with xz", unpack},
    {257, "ustar", "a tar archive", "Give its own path; if torch 0.1 wrote it, load it in PyTorch and save it again"},
    {1, "HDF\r\n", "an HDF5 file, as Keras writes", saveArrays},
    {0, "\x80", "a plain pickle, not something that torch.save wrote",
     "Load it in Python, and save it with torch.save"},
});

} // namespace

Error foreignFile(const Candidate& candidate)
{
    const std::string& file = candidate.source()->name();
    const std::string& head = candidate.head();
    if (head.empty()) {
        return Error(ErrorKind::Empty, file, "the file is empty",
                     "The disk may have been full when it was written; save or download it again");
    }
    if (trimmed(decodeText(head)).starts_with('<')) {
        return Error(ErrorKind::NotACheckpoint, file, "it is a web page (HTML or XML), not a checkpoint",
                     "The download probably met a login or error page; fetch the file from its direct link");
    }
    const auto startsLike = [&head](std::string_view magic) { return magic.starts_with(head); };
    if (startsLike("PK\x03\x04") || startsLike("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") ||
        (head.size() <= 8 && head.ends_with('\0'))) {
        return truncated(file, "it ends after " + counted(std::ssize(head), "byte"));
    }
    if (file.ends_with(".msgpack")) { // which has no mark of its own
        return Error(ErrorKind::NotACheckpoint, file, "it is a msgpack file, as Flax writes", std::string(saveArrays));
    }
    for (const ForeignFormat& format : foreignFormats) {
        if (std::string_view(head).substr(std::min(format.offset, head.size())).starts_with(format.magic)) {
            return Error(ErrorKind::NotACheckpoint, file, "it is " + std::string(format.what),
                         std::string(format.wayOut));
        }
    }
    if (head.find_first_not_of('\0') == std::string::npos) {
        return damaged(file, "it starts with nothing but zeros, as an unfinished download does");
    }
    return Error(ErrorKind::NotACheckpoint, file,
                 "it is not a checkpoint that ckptscope knows: it starts with '" + printable(head.substr(0, 24)) + "'",
                 Remedy::GiveKnownFormat);
}

} // namespace ckptscope
