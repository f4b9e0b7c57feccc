#include "core/formats/detect.h"

#include "core/formats/safetensors.h"
#include "core/formats/torch_file.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <array>

namespace ckptscope {
namespace {

constexpr int64_t headBytes = 512;

struct ForeignFormat {
    size_t offset;
    std::string_view magic;
    std::string_view what;
    std::string_view wayOut;
};

constexpr std::string_view unknownFormat = "it is not a checkpoint that ckptscope knows";
constexpr std::string_view unpack = "Unpack it, and open what is inside";
constexpr std::string_view convert = "ckptscope opens PyTorch and safetensors checkpoints; convert it to one first";

constexpr auto foreignFormats = std::to_array<ForeignFormat>({
    {0, "version https://git-lfs", "a Git LFS pointer, not the weights", "Run `git lfs pull` in the repository"},
    {0, "/annex/objects/", "a git-annex pointer, not the weights", "Run `git annex get` in the repository"},
    {0, "\x1f\x8b", "compressed with gzip", unpack},
    {0, "\x28\xb5\x2f\xfd", "compressed with zstd", unpack},
    {0, "BZh", "compressed with bzip2", unpack},
    {1, "7zXZ", "compressed with xz", unpack},
    {257, "ustar", "a tar archive", "Unpack it; if torch 0.1 wrote it, load it in PyTorch and save it again"},
    {0, "GGUF", "a GGUF file", convert},
    {1, "HDF\r\n", "an HDF5 file, as Keras writes", convert},
    {1, "NUMPY", "a numpy array", convert},
    {0, "\x80", "a plain pickle, not something that torch.save wrote",
     "Load it in Python, and save it with torch.save"},
});

[[noreturn]] void explain(const std::string& file, const std::string& head, std::string_view text)
{
    if (head.empty()) {
        throw Error(ErrorKind::Empty, file, "the file is empty",
                    "The disk may have been full when it was written; save or download it again");
    }
    if (text.starts_with('<')) {
        throw Error(ErrorKind::NotACheckpoint, file, "it is a web page (HTML or XML), not a checkpoint",
                    "The download probably met a login or error page; fetch the file from its direct link");
    }
    const auto startsLike = [&head](std::string_view magic) { return magic.starts_with(head); };
    if (startsLike("PK\x03\x04") || startsLike("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") ||
        (head.size() <= 8 && head.ends_with('\0'))) {
        throw truncated(file, "it ends after " + counted(std::ssize(head), "byte"));
    }
    for (const ForeignFormat& format : foreignFormats) {
        if (std::string_view(head).substr(std::min(format.offset, head.size())).starts_with(format.magic)) {
            throw Error(ErrorKind::NotACheckpoint, file, "it is " + std::string(format.what),
                        std::string(format.wayOut));
        }
    }
    if (file.ends_with(".onnx")) { // it has no magic number
        throw Error(ErrorKind::NotACheckpoint, file, "by its name it is an ONNX model", std::string(convert));
    }
    if (head.find_first_not_of('\0') == std::string::npos) {
        throw damaged(file, "it starts with nothing but zeros, as an unfinished download does");
    }
    throw Error(ErrorKind::NotACheckpoint, file,
                std::string(unknownFormat) + ": it starts with '" + printable(head.substr(0, 24)) + "'",
                "Give a torch.save or safetensors file, a folder of shards, or a model spec");
}

} // namespace

FileFormat detectFormat(const ByteSource& source)
{
    const std::string head = source.head(headBytes);
    // Safetensors starts with a length, whose first bytes can look like anything, so the order matters.
    if (looksLikeSafetensors(head) && !looksLikeZip(head)) {
        return FileFormat::Safetensors;
    }
    if (looksLikeZip(head) || looksLikeLegacyTorch(head)) {
        return FileFormat::Torch;
    }
    const std::string text = decodeText(head);
    // A typed spec may start with a comment, which may be longer than the head.
    if (const std::string_view start = trimmed(text);
        start.starts_with('{') || start.starts_with("//") || start.starts_with("/*")) {
        return FileFormat::Json;
    }
    explain(source.name(), head, trimmed(text));
}

bool isOfUnknownFormat(const Error& error)
{
    return error.cause().starts_with(unknownFormat);
}

} // namespace ckptscope
