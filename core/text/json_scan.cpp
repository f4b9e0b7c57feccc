#include "core/text/json_scan.h"

#include "core/io/arena_map.h"
#include "core/io/error.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"

#include <fmt/format.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <charconv>

namespace ckptscope {
namespace {

template <typename Number>
std::optional<Number> numberSpelledBy(std::string_view text)
{
    Number number{};
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
    return failure == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// RapidJSON's handler. Unlike nlohmann's parser, it reads all that is lenient, and in place.
class Scanner : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Scanner> {
public:
    Scanner(std::string_view text, std::string file) : m_text(text), m_file(std::move(file)) {}

    void run(JsonDialect dialect, JsonListener& listener)
    {
        using namespace rapidjson;
        constexpr unsigned strict = kParseInsituFlag | kParseNumbersAsStringsFlag;
        constexpr unsigned lenient = strict | kParseCommentsFlag | kParseTrailingCommasFlag | kParseNanAndInfFlag;
        m_listener = &listener;
        Reader reader;
        const ParseResult result = dialect == JsonDialect::Strict ? reader.Parse<strict>(m_stream, *this)
                                                                  : reader.Parse<lenient>(m_stream, *this);
        if (result.IsError()) {
            const std::string_view cause = GetParseError_En(result.Code());
            failAt(result.Offset(), lowerCase(cause.substr(0, 1)).append(cause.substr(1, cause.size() - 2)));
        }
    }

    /// Of the token that the listener is hearing about.
    int64_t line() { return lineAt(m_stream.Tell()); }

    // NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method): RapidJSON's names
    bool Null() { return add(nullptr); }
    bool Bool(bool value) { return add(value); }
    bool StartObject() { return open(true); }
    bool StartArray() { return open(false); }
    bool EndArray(rapidjson::SizeType /*items*/) { return close(); }

    bool EndObject(rapidjson::SizeType members)
    {
        requireDistinct(std::span(m_keys).last(members));
        m_keys.resize(m_keys.size() - members);
        return close();
    }

    bool Key(const char* start, rapidjson::SizeType length, bool /*isTransient*/)
    {
        m_listener->key(m_keys.emplace_back(checked({start, length})));
        return true;
    }

    bool String(const char* start, rapidjson::SizeType length, bool /*isTransient*/)
    {
        countValue();
        m_listener->string(checked({start, length}));
        return true;
    }

    bool RawNumber(const char* start, rapidjson::SizeType length, bool /*isTransient*/)
    {
        const std::string_view text(start, length);
        if (const auto natural = numberSpelledBy<uint64_t>(text)) {
            return add(*natural);
        }
        if (const auto negative = numberSpelledBy<int64_t>(text)) {
            return add(*negative);
        }
        const auto real = numberSpelledBy<double>(text);
        if (!real && !contains(lowerCase(text), "e-")) { // one that is too small for a double is 0
            failAt(start - m_buffer.data(), "the number is out of range");
        }
        return add(real.value_or(0));
    }
    // NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

private:
    int64_t lineAt(size_t offset) const { return 1 + std::ranges::count(m_text.substr(0, offset), '\n'); }

    [[noreturn]] void fail(std::string_view cause) const
    {
        throw Error(ErrorKind::Damaged, m_file, fmt::format("its JSON is not valid: {}", cause),
                    "Correct it there, or fetch the file again");
    }

    [[noreturn]] void failAt(size_t offset, std::string_view cause) const
    {
        const size_t column = offset - m_text.substr(0, offset).rfind('\n');
        fail(fmt::format("parse error at line {}, column {}: {}", lineAt(offset), column,
                         offset < m_text.size() ? cause : "the text ends too soon"));
    }

    std::string_view checked(std::string_view text) const
    {
        if (!m_isUtf8 && !isUtf8(text)) {
            failAt(text.data() - m_buffer.data(), "invalid encoding in string");
        }
        return text;
    }

    void requireDistinct(std::span<const std::string_view> keys) const
    {
        constexpr size_t fewKeys = 8; // for these, a table costs more than it saves
        std::optional<ArenaSet<std::string_view>> seen;
        if (keys.size() > fewKeys) {
            seen.emplace(keys.size());
        }
        for (auto key = keys.begin(); key != keys.end(); ++key) {
            if (seen ? !seen->insert(*key).second : std::find(keys.begin(), key, *key) != key) {
                fail(fmt::format("the key '{}' occurs twice in one object, again on line {}", *key,
                                 lineAt(key->data() - m_buffer.data())));
            }
        }
    }

    void countValue()
    {
        if (++m_values > limits::values) {
            throw overLimit(m_file, fmt::format("its JSON has more than {} values", limits::values));
        }
    }

    bool add(Json value)
    {
        countValue();
        m_listener->scalar(std::move(value));
        return true;
    }

    bool open(bool isObject)
    {
        if (++m_depth > limits::nesting) {
            throw overLimit(m_file, fmt::format("its JSON is nested more than {} deep", limits::nesting));
        }
        countValue();
        m_listener->open(isObject);
        return true;
    }

    bool close()
    {
        --m_depth;
        m_listener->close();
        return true;
    }

    std::string_view m_text;
    /// Checked once for the whole, which is much quicker than RapidJSON's check of each letter.
    bool m_isUtf8 = isUtf8(m_text);
    std::string m_file;
    /// Strings are unescaped where they lie in this copy, so lines are counted in the original.
    std::string m_buffer{m_text};
    rapidjson::InsituStringStream m_stream{m_buffer.data()};
    JsonListener* m_listener = nullptr;
    /// Of all the objects that are open.
    std::vector<std::string_view> m_keys;
    int64_t m_depth = 0;
    int64_t m_values = 0;
};

class LineFinder : public JsonListener {
public:
    LineFinder(std::string_view text, std::vector<size_t> places) : m_scanner(text, {}), m_wanted(std::move(places)) {}

    int64_t find()
    {
        m_scanner.run(JsonDialect::Lenient, *this);
        return m_line.value_or(1);
    }

    void open(bool /*isObject*/) override
    {
        notice();
        m_here.push_back(0);
    }

    void close() override
    {
        m_here.pop_back();
        advance();
    }

    void key(std::string_view /*name*/) override { notice(); }
    void string(std::string_view /*text*/) override { scalar({}); }

    void scalar(Json /*value*/) override
    {
        notice();
        advance();
    }

private:
    void notice()
    {
        if (!m_line && m_here == m_wanted) {
            m_line = m_scanner.line();
        }
    }

    void advance()
    {
        if (!m_here.empty()) {
            ++m_here.back();
        }
    }

    Scanner m_scanner;
    std::vector<size_t> m_wanted;
    std::vector<size_t> m_here;
    std::optional<int64_t> m_line;
};

} // namespace

void scanJson(std::string_view text, JsonDialect dialect, const std::string& file, JsonListener& listener)
{
    Scanner(text, file).run(dialect, listener);
}

int64_t lineInJson(std::string_view text, const std::vector<size_t>& places)
{
    return LineFinder(text, places).find();
}

} // namespace ckptscope
