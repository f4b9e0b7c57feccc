#pragma once

#include "core/remap/pattern/pattern.h"

#include <unordered_map>

namespace ckptscope {

/// The highest number that follows each start of some keys, such as 11 after "blocks.". {-1} in a pattern means that.
class LastNumbers {
public:
    void add(std::string_view key);
    /// Of the number that starts at this place in a key.
    std::optional<int64_t> at(std::string_view key, size_t place) const;

private:
    std::unordered_map<std::string, int64_t> m_highest;
};

using LastNumbersPtr = std::shared_ptr<const LastNumbers>;

/// Whether a Segments pattern or its replacement counts from the end, and so matches nothing without LastNumbers.
bool countsFromEnd(std::string_view text);

std::unique_ptr<const NumberingPattern> compileCountingPattern(const std::string& from, const std::string& to,
                                                               bool numbersParts, LastNumbersPtr last);

/// Of anything with a `key`.
template <typename Named>
LastNumbersPtr lastNumbersOf(const std::vector<Named>& tensors)
{
    auto last = std::make_shared<LastNumbers>();
    for (const Named& each : tensors) {
        last->add(each.key);
    }
    return last;
}

/// As compilePattern, with these keys to count from the end of.
template <typename Named>
std::unique_ptr<const Pattern> patternAmong(const std::vector<Named>& tensors, Syntax syntax, const std::string& from,
                                            const std::string& to = {})
{
    if (syntax == Syntax::Segments && countsFromEnd(from + to)) {
        return compileCountingPattern(from, to, false, lastNumbersOf(tensors));
    }
    return compilePattern(syntax, from, to);
}

} // namespace ckptscope
