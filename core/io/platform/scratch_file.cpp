#include "core/io/platform/scratch_file.h"

#include "core/io/error.h"
#include "core/io/platform/system.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include <fcntl.h>

namespace ckptscope {

ScratchFile::ScratchFile()
{
    std::error_code failure;
    m_folder = std::filesystem::temp_directory_path(failure);
    if (failure) {
        m_folder = environmentVariable("TMPDIR");
        fail(failure.value());
    }
    std::string name = m_folder + "/ckptscope-XXXXXX";
    m_file = Descriptor(::mkostemp(name.data(), O_CLOEXEC));
    if (!m_file.valid() || ::unlink(name.c_str()) != 0) {
        fail(errno);
    }
}

int64_t ScratchFile::append(std::span<const std::byte> bytes)
{
    const int64_t offset = m_size.fetch_add(std::ssize(bytes));
    if (const ssize_t count = ::pwrite(m_file.get(), bytes.data(), bytes.size(), offset); count != std::ssize(bytes)) {
        fail(count < 0 ? errno : ENOSPC);
    }
    return offset;
}

void ScratchFile::read(int64_t offset, std::span<std::byte> out) const
{
    if (const ssize_t count = ::pread(m_file.get(), out.data(), out.size(), offset); count != std::ssize(out)) {
        fail(count < 0 ? errno : EIO);
    }
}

void ScratchFile::fail(int errorNumber) const
{
    throw Error(ErrorKind::Io, m_folder, systemError({}, "keep a large remote tensor there", errorNumber).cause(),
                "Set TMPDIR to a folder with room for the largest tensor");
}

} // namespace ckptscope
