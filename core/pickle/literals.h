#pragma once

#include "core/pickle/object.h"

namespace ckptscope::pickle {

// The spellings of numbers and strings. Each throws an Error, with no file named, on a malformed one.

/// Protocol 0's "12", "-3L", and "01" or "00" for True and False.
Object decimalLiteral(std::string_view text);
Object floatLiteral(std::string_view text);
/// Little-endian two's complement of any length.
Object binaryInteger(std::string_view bytes);
/// A Python 2 `str`, which may be text in any encoding, or data.
Object python2String(std::string bytes);
/// The bytes of a quoted Python literal.
std::string unquote(std::string_view literal);
/// Python's "raw-unicode-escape", to UTF-8.
std::string decodeRawUnicode(std::string_view text);

} // namespace ckptscope::pickle
