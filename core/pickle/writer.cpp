#include "core/pickle/writer.h"

#include "core/io/little_endian.h"

#include <utility>

namespace ckptscope::pickle {

Writer::Writer()
{
    op(Op::Proto);
    m_bytes += '\2';
}

Writer& Writer::op(Op code)
{
    m_bytes += static_cast<char>(code);
    return *this;
}

Writer& Writer::integer(int64_t value)
{
    if (std::in_range<int32_t>(value)) {
        op(Op::BinInt);
        appendLittle<int32_t>(m_bytes, value);
    } else {
        op(Op::Long1);
        appendLittle<uint8_t>(m_bytes, sizeof value);
        appendLittle<int64_t>(m_bytes, value);
    }
    return *this;
}

Writer& Writer::real(double value)
{
    op(Op::BinFloat);
    appendLittle<uint64_t>(m_bytes, __builtin_bswap64(std::bit_cast<uint64_t>(value)));
    return *this;
}

Writer& Writer::string(std::string_view text)
{
    op(Op::BinUnicode);
    appendLittle<uint32_t>(m_bytes, text.size());
    m_bytes += text;
    return *this;
}

Writer& Writer::global(std::string_view module, std::string_view name)
{
    op(Op::Global);
    m_bytes.append(module).append("\n").append(name).append("\n");
    return *this;
}

Writer& Writer::tuple(std::span<const int64_t> values)
{
    op(Op::Mark);
    for (const int64_t value : values) {
        integer(value);
    }
    return op(Op::Tuple);
}

std::string Writer::finish()
{
    op(Op::Stop);
    return std::move(m_bytes);
}

} // namespace ckptscope::pickle
