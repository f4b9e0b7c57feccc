#include "core/io/byte_source.h"

#include "core/io/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace ckptscope {
namespace {

void requireRange(const ByteSource& source, int64_t offset, int64_t length)
{
    if (offset < 0 || length < 0) {
        throw damaged(source.name(), "an offset or a length is negative");
    }
    if (length > source.size() - offset) {
        throw truncated(source.name(), fmt::format("{} bytes are needed at byte {}, but it ends at byte {}", length,
                                                   offset, source.size()));
    }
}

class MemorySource : public ByteSource {
public:
    MemorySource(std::string name, std::string bytes) : m_name(std::move(name)), m_bytes(std::move(bytes)) {}

    const std::string& name() const override { return m_name; }
    int64_t size() const override { return std::ssize(m_bytes); }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override
    {
        std::memcpy(out.data(), m_bytes.data() + offset, out.size());
    }

    std::string m_name;
    std::string m_bytes;
};

class RangeSource : public ByteSource {
public:
    RangeSource(SourcePtr whole, int64_t offset, int64_t length)
        : m_whole(std::move(whole)), m_offset(offset), m_length(length)
    {
    }

    const std::string& name() const override { return m_whole->name(); }
    int64_t size() const override { return m_length; }
    void expect(int64_t offset, int64_t length, ReadPlan& plan) const override
    {
        m_whole->expect(m_offset + offset, length, plan);
    }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override
    {
        m_whole->read(m_offset + offset, out);
    }

    SourcePtr m_whole;
    int64_t m_offset;
    int64_t m_length;
};

} // namespace

void ByteSource::read(int64_t offset, std::span<std::byte> out) const
{
    requireRange(*this, offset, std::ssize(out));
    if (!out.empty()) {
        readInBounds(offset, out);
    }
}

std::string ByteSource::readString(int64_t offset, int64_t length) const
{
    requireRange(*this, offset, length);
    std::string bytes(length, '\0');
    read(offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

std::string ByteSource::readAll(int64_t limit) const
{
    if (size() > limit) {
        throw overLimit(name(), fmt::format("{} bytes of metadata, where {} are allowed", size(), limit));
    }
    return readString(0, size());
}

std::string ByteSource::head(int64_t length) const
{
    return readString(0, std::min(length, size()));
}

SourcePtr memorySource(std::string name, std::string bytes)
{
    return std::make_shared<MemorySource>(std::move(name), std::move(bytes));
}

SourcePtr rangeSource(SourcePtr whole, int64_t offset, int64_t length)
{
    requireRange(*whole, offset, length);
    return std::make_shared<RangeSource>(std::move(whole), offset, length);
}

} // namespace ckptscope
