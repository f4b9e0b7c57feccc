#pragma once

#include "core/pickle/input.h"

#include <functional>

/// The wire format of Protocol Buffers. Their library would read every weight into memory to parse a model.
namespace ckptscope::protobuf {

struct Field {
    uint64_t number = 0;
    /// Otherwise it has bytes: text, a message, packed numbers, or one number of a fixed size.
    bool isVarint = false;
    uint64_t varint = 0;
    int64_t start = 0;
    int64_t length = 0;
};

class Reader {
public:
    explicit Reader(const ByteSource& source) : m_input(source, "a record") {}

    /// Of the message that the reader is at the start of. Whatever `visit` leaves of a field is skipped.
    void forEachField(int64_t length, const std::function<void(const Field&)>& visit);
    /// These take the field that is being visited.
    std::string text(const Field& field);
    /// Packed or not.
    void forEachVarint(const Field& field, const std::function<void(uint64_t)>& visit);

private:
    uint64_t varint();
    Error malformed() const;

    pickle::Input m_input;
    int64_t m_values = 0;
};

} // namespace ckptscope::protobuf
