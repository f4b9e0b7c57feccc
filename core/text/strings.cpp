#include "core/text/strings.h"

#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <algorithm>
#include <charconv>

namespace ckptscope {
namespace {

constexpr std::string_view digits = "0123456789";

std::string_view takeNumber(std::string_view& text)
{
    std::string_view number = text.substr(0, text.find_first_not_of(digits));
    text.remove_prefix(number.size());
    return number.substr(std::min(number.find_first_not_of('0'), number.size()));
}

} // namespace

std::vector<std::string_view> split(std::string_view text, char separator)
{
    std::vector<std::string_view> parts;
    parts.reserve(std::ranges::count(text, separator) + 1);
    for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
        parts.push_back(text.substr(0, end));
    }
    parts.push_back(text);
    return parts;
}

std::string_view trimmed(std::string_view text)
{
    constexpr std::string_view space = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
    return text.substr(0, text.find_last_not_of(space) + 1);
}

bool contains(std::string_view text, std::string_view part)
{
    return text.find(part) != std::string_view::npos;
}

std::string lowerCase(std::string_view text)
{
    std::string lower(text);
    for (char& letter : lower) {
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return lower;
}

std::string_view trailingDigits(std::string_view text)
{
    return text.substr(text.find_last_not_of(digits) + 1);
}

std::vector<std::string_view> digitRuns(std::string_view text)
{
    std::vector<std::string_view> runs;
    for (size_t start = text.find_first_of(digits); start != std::string_view::npos;
         start = text.find_first_of(digits, start + runs.back().size())) {
        runs.push_back(text.substr(start, text.find_first_not_of(digits, start) - start));
    }
    return runs;
}

size_t sharedSuffixLength(std::string_view first, std::string_view second)
{
    return std::ranges::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend()).in1 - first.rbegin();
}

std::optional<int64_t> parseNatural(std::string_view text)
{
    int64_t number = 0;
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (failure != std::errc() || end != text.data() + text.size() || text.starts_with('-')) {
        return std::nullopt;
    }
    return number;
}

bool naturalLess(std::string_view left, std::string_view right)
{
    const bool tieBreak = left < right;
    while (!left.empty() && !right.empty()) {
        if (contains(digits, left.substr(0, 1)) && contains(digits, right.substr(0, 1))) {
            const std::string_view first = takeNumber(left);
            const std::string_view second = takeNumber(right);
            if (first != second) {
                return std::pair(first.size(), first) < std::pair(second.size(), second);
            }
        } else if (left[0] != right[0]) {
            return left < right;
        } else {
            left.remove_prefix(1);
            right.remove_prefix(1);
        }
    }
    return left.empty() && right.empty() ? tieBreak : left.empty();
}

} // namespace ckptscope
