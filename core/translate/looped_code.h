#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// Lines of Python that differ only in their numbers, rolled up into loops.
namespace ckptscope::python {

struct Loop {
    char variable = 'i';
    int64_t first = 0;
    int64_t end = 0;

    bool operator==(const Loop&) const = default;
    /// "for i in range(32)".
    std::string header() const;
};

/// An expression or a statement, with the numbers that may vary set apart.
class Code {
public:
    Code() = default;
    explicit Code(std::string_view text) { *this << text; }

    Code& operator<<(std::string_view text);
    Code& operator<<(const Code& other);
    Code& addNumber(int64_t value);
    /// A string literal, which becomes an f-string if its numbers come to vary.
    Code& addKey(std::string_view key);
    /// Says that the numbers so far tell this line from its like, so that loops run over them.
    Code& endSubject();

    /// From the outermost.
    const std::vector<Loop>& loops() const { return m_loops; }
    std::string text() const;

    /// A list comprehension that gives these items, if their numbers move in equal steps.
    static std::optional<Code> comprehensionOf(const std::vector<Code>& items);

    /// Every line comes out exactly once when the loops run. Their variables are taken from `variables`.
    friend std::vector<Code> rollUp(std::vector<Code> lines, std::string_view variables);

private:
    /// A constant plus multiples of loop variables.
    struct Number {
        int64_t constant = 0;
        std::map<char, int64_t> factors{};
        /// Not a whole segment, as in fc1.
        bool isInName = false;

        std::string text() const;
    };

    bool tryToExtend(const Code& next, Loop& loop);

    /// The text, with control characters for the numbers and for the ends of strings.
    std::string m_skeleton;
    std::vector<Number> m_numbers;
    size_t m_subjectNumbers = 0;
    std::vector<Loop> m_loops;
};

std::vector<Code> rollUp(std::vector<Code> lines, std::string_view variables);

} // namespace ckptscope::python
