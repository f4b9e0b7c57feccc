#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace ckptscope {

class ReadPlan;

/// Bytes that any number of threads can read at any position.
class ByteSource {
public:
    virtual ~ByteSource() = default;

    /// The path to show to the user. A part of a file has the name of the file.
    virtual const std::string& name() const = 0;
    /// Empty unless it is a member of an archive.
    virtual std::string_view memberName() const { return {}; }
    virtual int64_t size() const = 0;

    /// Fills all of `out`, or throws.
    void read(int64_t offset, std::span<std::byte> out) const;
    std::string readString(int64_t offset, int64_t length) const;
    /// Refuses a source of more than `limit` bytes.
    std::string readAll(int64_t limit) const;
    /// The first `length` bytes, or all there are.
    std::string head(int64_t length) const;

    /// Tells a plan of a read that is to come. It is a hint: a wrong one costs time, and changes no result.
    virtual void expect(int64_t /*offset*/, int64_t /*length*/, ReadPlan& /*plan*/) const {}
    /// A text that changes whenever the file does. It is empty unless this is a whole file.
    virtual std::string version() const { return {}; }

private:
    virtual void readInBounds(int64_t offset, std::span<std::byte> out) const = 0;
};

using SourcePtr = std::shared_ptr<const ByteSource>;

SourcePtr memorySource(std::string name, std::string bytes);
SourcePtr rangeSource(SourcePtr whole, int64_t offset, int64_t length);

} // namespace ckptscope
