#include "core/remap/pattern/last_numbers.h"

#include "core/text/strings.h"

#include <algorithm>

namespace ckptscope {

void LastNumbers::add(std::string_view key)
{
    for (const std::string_view digits : digitRuns(key)) {
        int64_t& highest = m_highest[std::string(key.begin(), digits.begin())];
        highest = std::max(highest, parseNatural(digits).value_or(0));
    }
}

std::optional<int64_t> LastNumbers::at(std::string_view key, size_t place) const
{
    const auto found = m_highest.find(std::string(key.substr(0, place)));
    return found == m_highest.end() ? std::nullopt : std::optional(found->second);
}

bool countsFromEnd(std::string_view text)
{
    return contains(text, "{-") || contains(text, ":-");
}

} // namespace ckptscope
