#pragma once

#include <cstdint>
#include <string_view>

namespace ckptscope {

/// Steps through plain JSON. It gives up on escapes, non-ASCII text, signs and fractions, for which there is parseJson.
class PlainJson {
public:
    explicit PlainJson(std::string_view text) : m_rest(text) {}

    /// Each of these passes over what it reads, and returns whether that was there.
    bool take(char mark);
    bool takeString(std::string_view& text);
    bool takeNatural(int64_t& number);
    /// Any object or array, unchecked but for its nesting.
    bool takeNested(std::string_view& text);
    bool isAtEnd();

    /// Calls `takeValue(name)` for each member.
    template <typename TakeValue>
    bool takeObject(TakeValue takeValue)
    {
        return takeList('{', '}', [&] {
            std::string_view name;
            return takeString(name) && take(':') && takeValue(name);
        });
    }

    template <typename TakeItem>
    bool takeList(char opening, char closing, TakeItem takeItem)
    {
        if (!take(opening)) {
            return false;
        }
        for (bool isFirst = true; !take(closing); isFirst = false) {
            if ((!isFirst && !take(',')) || !takeItem()) {
                return false;
            }
        }
        return true;
    }

private:
    void skipSpace();

    std::string_view m_rest;
};

} // namespace ckptscope
