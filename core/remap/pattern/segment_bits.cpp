#include "core/remap/pattern/segment_bits.h"

#include <algorithm>
#include <utility>

namespace ckptscope {
namespace {

/// Unset unless the text is nothing but whole, plain segments.
std::optional<uint64_t> plainBits(std::string_view text, Syntax syntax)
{
    const auto isPlain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
    };
    return syntax == Syntax::Segments && !text.empty() && std::ranges::all_of(text, isPlain)
               ? std::optional(segmentBits(text))
               : std::nullopt;
}

} // namespace

uint64_t segmentBits(std::string_view path)
{
    uint64_t bits = 0;
    uint32_t hash = 0;
    const auto finish = [&] { bits |= uint64_t{1} << (std::exchange(hash, 0) * 0x9E3779B1U >> 26); };
    for (const char letter : path) {
        letter == '.' ? finish() : void(hash = hash * 31 + static_cast<unsigned char>(letter));
    }
    finish();
    return bits;
}

MapBits bitsOf(const MapRule& map)
{
    return {plainBits(std::string_view(map.from).substr(map.from.starts_with('^') ? 1 : 0), map.syntax).value_or(0),
            plainBits(map.to, map.syntax).value_or(~uint64_t{0})};
}

} // namespace ckptscope
