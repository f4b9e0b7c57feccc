#pragma once

#include "core/io/byte_source.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/little_endian.h"

#include <algorithm>

namespace ckptscope::pickle {

/// Reads a source front to back through a buffer. A view that it returns lasts until the next call.
class Input {
public:
    /// `what` is read, as an error names it.
    explicit Input(const ByteSource& source, const char* what = "its pickle") : m_source(source), m_what(what) {}

    const std::string& name() const { return m_source.name(); }
    int64_t position() const { return m_bufferStart + static_cast<int64_t>(m_next); }

    std::string_view take(int64_t count)
    {
        if (count < 0 || static_cast<size_t>(count) > m_buffer.size() - m_next) {
            refill(count);
        }
        m_next += count;
        return {m_buffer.data() + m_next - count, static_cast<size_t>(count)};
    }

    template <typename Number>
    Number number()
    {
        return loadLittle<Number>(take(sizeof(Number)).data());
    }

    std::string line()
    {
        std::string text;
        for (char next = number<char>(); next != '\n'; next = number<char>()) {
            text += next;
            if (std::ssize(text) > limits::pickleBytes / 4) {
                throw overLimit(name(), "its pickle has a line of more than 256 MiB");
            }
        }
        return text;
    }

    void skip(int64_t count)
    {
        requireRemaining(count);
        m_bufferStart = position() + count;
        m_buffer.clear();
        m_next = 0;
    }

private:
    void requireRemaining(int64_t count) const
    {
        if (count < 0 || count > m_source.size() - position()) {
            throw truncated(name(), std::string("it ends in the middle of ") + m_what);
        }
    }

    void refill(int64_t count)
    {
        constexpr int64_t readAhead = int64_t{1} << 16;
        skip(0);
        requireRemaining(count);
        if (count > limits::pickleBytes / 16) {
            throw overLimit(name(), m_what + std::string(" has a value of more than 64 MiB"));
        }
        m_buffer = m_source.readString(position(), std::clamp(readAhead, count, m_source.size() - position()));
    }

    const ByteSource& m_source;
    const char* m_what;
    std::string m_buffer;
    int64_t m_bufferStart = 0;
    size_t m_next = 0;
};

} // namespace ckptscope::pickle
