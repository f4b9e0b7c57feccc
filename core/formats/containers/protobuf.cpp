#include "core/formats/containers/protobuf.h"

#include <fmt/format.h>

namespace ckptscope::protobuf {

void Reader::forEachField(int64_t length, const std::function<void(const Field&)>& visit)
{
    constexpr int64_t mostBuffered = 4096;
    const int64_t end = m_input.position() + length;
    while (m_input.position() < end) {
        const uint64_t tag = varint();
        const uint64_t wireType = tag & 7;
        Field field{.number = tag >> 3, .isVarint = wireType == 0};
        field.varint = wireType == 0 || wireType == 2 ? varint() : 0;
        field.start = m_input.position();
        field.length = wireType == 1 ? 8 : wireType == 5 ? 4 : wireType == 2 ? static_cast<int64_t>(field.varint) : 0;
        if (field.number == 0 || wireType == 3 || wireType == 4 || wireType > 5 || field.length < 0) {
            throw malformed();
        }
        if (field.length > end - field.start) {
            throw length == end ? truncated(m_input.name(), "it ends in the middle of a record") : malformed();
        }
        visit(field);
        if (const int64_t left = field.start + field.length - m_input.position(); left > mostBuffered) {
            m_input.skip(left);
        } else if (left >= 0) {
            m_input.take(left);
        } else {
            throw malformed();
        }
    }
}

std::string Reader::text(const Field& field)
{
    return std::string(m_input.take(field.length));
}

void Reader::forEachVarint(const Field& field, const std::function<void(uint64_t)>& visit)
{
    if (field.isVarint) {
        visit(field.varint);
    }
    while (m_input.position() < field.start + field.length) {
        visit(varint());
    }
}

uint64_t Reader::varint()
{
    if (++m_values > limits::pickleSteps) {
        throw overLimit(m_input.name(), fmt::format("its records have more than {} numbers", limits::pickleSteps));
    }
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const auto byte = m_input.number<uint8_t>();
        value |= uint64_t{byte & 0x7FU} << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    throw malformed();
}

Error Reader::malformed() const
{
    return damaged(m_input.name(), fmt::format("a record before byte {} is malformed", m_input.position()));
}

} // namespace ckptscope::protobuf
