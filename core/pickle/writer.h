#pragma once

#include "core/pickle/opcodes.h"

#include <span>
#include <string>
#include <string_view>

namespace ckptscope::pickle {

/// Writes protocol 2, the only one that `torch.load(weights_only=True)` accepts.
class Writer {
public:
    Writer();

    Writer& op(Op code);
    Writer& integer(int64_t value);
    Writer& real(double value);
    Writer& string(std::string_view text);
    Writer& global(std::string_view module, std::string_view name);
    Writer& tuple(std::span<const int64_t> values);

    std::string finish();

private:
    std::string m_bytes;
};

} // namespace ckptscope::pickle
