#include "core/translate/looped_code.h"

#include "core/text/strings.h"
#include "core/text/unicode.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::python {
namespace {

// Text from a file is escaped before it joins a skeleton, so it cannot hold these.
constexpr char numberMark = '\1';
constexpr char quoteMark = '\2';

std::string escaped(std::string_view text)
{
    std::string result;
    const bool isClean = isUtf8(text);
    for (size_t i = 0; i < text.size(); ++i) {
        const auto byte = static_cast<unsigned char>(text[i]);
        if (byte == '"' || byte == '\\') {
            result += {'\\', text[i]};
        } else if (byte < ' ' || byte == 0x7F || (byte > 0x7F && !isClean)) {
            result += fmt::format("\\x{:02x}", byte);
        } else if (byte == 0xC2 && static_cast<unsigned char>(text[i + 1]) < 0xA0) { // the second block of controls
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
        } else {
            result += text[i];
        }
    }
    return result;
}

} // namespace

std::string Loop::header() const
{
    return fmt::format("for {} in range({}{})", variable, first == 0 ? "" : fmt::format("{}, ", first), end);
}

std::string Code::Number::text() const
{
    std::string sum;
    const auto add = [&sum](int64_t factor, const std::string& variable) {
        const std::string size = std::to_string(std::abs(factor));
        sum += sum.empty() ? (factor < 0 ? "-" : "") : factor < 0 ? " - " : " + ";
        sum += variable.empty() ? size : size == "1" ? variable : size + " * " + variable;
    };
    const bool constantLeads = factors.empty() || factors.begin()->second < 0;
    if (constantLeads) {
        add(constant, "");
    }
    for (const auto& [variable, factor] : factors) {
        add(factor, std::string(1, variable));
    }
    if (!constantLeads && constant != 0) {
        add(constant, "");
    }
    return sum;
}

Code& Code::operator<<(std::string_view text)
{
    m_skeleton += text;
    return *this;
}

Code& Code::operator<<(const Code& other)
{
    m_skeleton += other.m_skeleton;
    m_numbers.insert(m_numbers.end(), other.m_numbers.begin(), other.m_numbers.end());
    return *this;
}

Code& Code::addNumber(int64_t value)
{
    m_skeleton += numberMark;
    m_numbers.push_back({value});
    return *this;
}

Code& Code::addKey(std::string_view key)
{
    constexpr std::string_view digits = "0123456789";
    constexpr size_t mostDigits = 9;
    m_skeleton += quoteMark;
    for (size_t at = 0; at < key.size();) {
        const size_t start = std::min(key.find_first_of(digits, at), key.size());
        const size_t end = std::min(key.find_first_not_of(digits, start), key.size());
        const std::string_view run = key.substr(start, end - start);
        m_skeleton += escaped(key.substr(at, start - at));
        if (run.empty() || run.size() > mostDigits || (run.size() > 1 && run[0] == '0')) {
            m_skeleton += run;
        } else {
            addNumber(*parseNatural(run));
            m_numbers.back().isInName = start > 0 && key[start - 1] != '.';
        }
        at = end;
    }
    m_skeleton += quoteMark;
    return *this;
}

Code& Code::endSubject()
{
    m_subjectNumbers = m_numbers.size();
    return *this;
}

std::string Code::text() const
{
    std::string result;
    auto number = m_numbers.begin();
    bool isString = false;
    for (const std::string_view piece : split(m_skeleton, quoteMark)) {
        const auto count = std::ranges::count(piece, numberMark);
        const bool isFormat =
            isString && std::any_of(number, number + count, [](const Number& each) { return !each.factors.empty(); });
        result += isFormat ? "f\"" : isString ? "\"" : "";
        for (const char letter : piece) {
            if (letter == numberMark) {
                result += isFormat && !number->factors.empty() ? "{" + number->text() + "}" : number->text();
                ++number;
            } else {
                result.append(isFormat && (letter == '{' || letter == '}') ? 2 : 1, letter);
            }
        }
        result += isString ? "\"" : "";
        isString = !isString;
    }
    return result;
}

/// Makes this line, which stands for `loop`, stand for `next` too, if that is its next turn.
bool Code::tryToExtend(const Code& next, Loop& loop)
{
    const char variable = loop.variable;
    std::vector<Number> numbers = m_numbers;
    for (size_t i = 0; i < numbers.size(); ++i) {
        Number& number = numbers[i];
        if (const int64_t step = next.m_numbers[i].constant - number.constant;
            loop.end == loop.first + 1 && step != 0) {
            number.factors[variable] = step;
            number.constant -= step * loop.first;
        }
        Number turn = number;
        if (const auto own = turn.factors.extract(variable)) {
            turn.constant += own.mapped() * loop.end;
        }
        if (turn.constant != next.m_numbers[i].constant || turn.factors != next.m_numbers[i].factors) {
            return false;
        }
    }
    m_numbers = std::move(numbers);
    ++loop.end;
    return true;
}

std::optional<Code> Code::comprehensionOf(const std::vector<Code>& items)
{
    Code rolled = items[0];
    // An item may hold comprehensions of its own.
    Loop loop{'e', 0, 1};
    while (contains(rolled.m_skeleton, fmt::format(" for {} in ", loop.variable))) {
        ++loop.variable;
    }
    const auto extends = [&](const Code& next) {
        return next.m_skeleton == rolled.m_skeleton && rolled.tryToExtend(next, loop);
    };
    if (items.size() < 3 || loop.variable > 'h' || !std::all_of(items.begin() + 1, items.end(), extends)) {
        return std::nullopt;
    }
    return Code("[") << rolled << " " << loop.header() << "]";
}

std::vector<Code> rollUp(std::vector<Code> lines, std::string_view variables)
{
    // The last number first, so that it makes the innermost loop.
    for (size_t place = variables.size(); place-- > 0;) {
        std::map<std::string, std::vector<size_t>> alike;
        for (size_t i = 0; i < lines.size(); ++i) {
            const Code& line = lines[i];
            if (place >= line.m_subjectNumbers) {
                continue;
            }
            std::string others = line.m_skeleton;
            for (size_t other = 0; other < line.m_subjectNumbers; ++other) {
                others += other == place ? "|" : "|" + line.m_numbers[other].text();
            }
            for (const Loop& loop : line.m_loops) {
                others += loop.header();
            }
            alike[others].push_back(i);
        }
        std::vector<bool> isGone(lines.size());
        for (auto& [others, members] : alike) {
            std::ranges::stable_sort(members, {}, [&](size_t i) { return lines[i].m_numbers[place].constant; });
            for (size_t start = 0, end = 0; start < members.size(); start = end) {
                Code rolled = lines[members[start]];
                const Code::Number counter = rolled.m_numbers[place];
                Loop loop{variables[place], counter.constant, counter.constant + 1};
                end = start + 1;
                while (end < members.size() && counter.factors.empty() &&
                       lines[members[end]].m_numbers[place].constant == loop.end &&
                       rolled.tryToExtend(lines[members[end]], loop)) {
                    ++end;
                }
                // Two lines say fc1 and fc2 more plainly than a loop does.
                if (end - start < (counter.isInName ? 3U : 2U)) {
                    end = start + 1;
                    continue;
                }
                const std::span covered = std::span(members).subspan(start, end - start);
                rolled.m_loops.insert(rolled.m_loops.begin(), loop);
                for (const size_t member : covered) {
                    isGone[member] = true;
                }
                const size_t earliest = std::ranges::min(covered);
                lines[earliest] = std::move(rolled);
                isGone[earliest] = false;
            }
        }
        std::vector<Code> rest;
        for (size_t i = 0; i < lines.size(); ++i) {
            if (!isGone[i]) {
                rest.push_back(std::move(lines[i]));
            }
        }
        lines = std::move(rest);
    }
    return lines;
}

} // namespace ckptscope::python
