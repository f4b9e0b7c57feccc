#include "core/io/json.h"

#include "core/io/error.h"
#include "core/io/json_comments.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <cmath>
#include <unordered_set>

namespace ckptscope {
namespace {

// Python writes these bare words, which JSON lacks. They pass through the parser as numbers that mean nothing else.
struct NonFinite {
    std::string_view word;
    std::string_view standIn;
    double value;
};
constexpr std::array nonFinites{NonFinite{"-Infinity", "-0.0e-99991", -HUGE_VAL},
                                NonFinite{"Infinity", "0.0e-99992", HUGE_VAL}, NonFinite{"NaN", "0.0e-99993", NAN}};

std::string withStandIns(std::string text)
{
    if (!contains(text, "NaN") && !contains(text, "Infinity")) {
        return text;
    }
    std::string result;
    bool inString = false;
    for (std::string_view rest = text; !rest.empty();) {
        const auto* found =
            std::ranges::find_if(nonFinites, [rest](const NonFinite& each) { return rest.starts_with(each.word); });
        if (!inString && found != nonFinites.end()) {
            result += found->standIn;
            rest.remove_prefix(found->word.size());
            continue;
        }
        inString = inString != (rest[0] == '"');
        const std::string_view piece = rest.substr(0, rest[0] == '\\' ? 2 : 1);
        result += piece;
        rest.remove_prefix(piece.size());
    }
    return result;
}

std::string typedText(const ByteSource& source)
{
    return withoutComments(decodeText(source.readAll(maxJsonBytes)));
}

class TreeBuilder : public Json::json_sax_t {
public:
    TreeBuilder(Json& root, std::string_view text, const std::string& file) : m_root(root), m_text(text), m_file(file)
    {
    }

    bool null() override { return add(nullptr); }
    bool boolean(bool value) override { return add(value); }
    bool number_integer(number_integer_t value) override { return add(value); }
    bool number_unsigned(number_unsigned_t value) override { return add(value); }
    bool string(string_t& value) override { return add(std::move(value)); }
    bool binary(binary_t& /*value*/) override { return false; }
    bool start_object(size_t /*size*/) override { return open(Json::object()); }
    bool start_array(size_t /*size*/) override { return open(Json::array()); }
    bool end_object() override { return close(); }
    bool end_array() override { return close(); }

    bool number_float(number_float_t value, const string_t& text) override
    {
        const auto* found = std::ranges::find(nonFinites, text, &NonFinite::standIn);
        return add(found == nonFinites.end() ? value : found->value);
    }

    bool key(string_t& name) override
    {
        m_open.back().members.emplace_back(std::move(name), nullptr);
        return true;
    }

    bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override
    {
        const std::string_view message = error.what();
        fail(message.substr(message.find("] ") + 2));
    }

private:
    /// Members are gathered apart, because Json's objects copy their values whenever they grow.
    struct Container {
        Json value;
        std::vector<std::pair<std::string, Json>> members;
    };

    [[noreturn]] void fail(std::string_view cause) const
    {
        throw Error(ErrorKind::Damaged, m_file, fmt::format("its JSON is not valid: {}", cause),
                    "Correct it there, or fetch the file again");
    }

    /// Of the object that has just been closed.
    int64_t lineOfMember(size_t place) const
    {
        std::vector<size_t> places;
        for (const auto& [value, members] : m_open) {
            places.push_back(value.is_array() ? value.size() : members.size() - 1);
        }
        places.push_back(place);
        return lineInJson(m_text, places);
    }

    bool add(Json value)
    {
        if (++m_values > limits::values) {
            throw overLimit(m_file, fmt::format("its JSON has more than {} values", limits::values));
        }
        if (m_open.empty()) {
            m_root = std::move(value);
        } else if (m_open.back().value.is_array()) {
            m_open.back().value.push_back(std::move(value));
        } else {
            m_open.back().members.back().second = std::move(value);
        }
        return true;
    }

    bool open(Json container)
    {
        if (std::ssize(m_open) >= limits::nesting) {
            throw overLimit(m_file, fmt::format("its JSON is nested more than {} deep", limits::nesting));
        }
        m_open.push_back({std::move(container), {}});
        return true;
    }

    bool close()
    {
        Container container = std::move(m_open.back());
        m_open.pop_back();
        if (container.value.is_object()) {
            auto& object = container.value.get_ref<Json::object_t&>();
            object.reserve(container.members.size());
            std::unordered_set<std::string_view> names(container.members.size());
            for (auto& [name, value] : container.members) {
                if (!names.insert(name).second) {
                    fail(fmt::format("the key '{}' occurs twice in one object, again on line {}", name,
                                     lineOfMember(object.size())));
                }
                object.emplace_back(name, std::move(value));
            }
        }
        return add(std::move(container.value));
    }

    Json& m_root;
    std::string_view m_text;
    const std::string& m_file;
    std::vector<Container> m_open;
    int64_t m_values = 0;
};

} // namespace

Json parseJson(std::string_view text, const std::string& file)
{
    Json root;
    TreeBuilder builder(root, text, file);
    Json::sax_parse(text, static_cast<Json::json_sax_t*>(&builder));
    return root;
}

Json readJson(const ByteSource& source)
{
    return parseJson(withStandIns(typedText(source)), source.name());
}

int64_t lineInJson(std::string_view text, const std::vector<size_t>& places)
{
    int64_t line = 1;
    std::vector<size_t> here;
    bool inString = false;
    for (size_t at = 0; at < text.size(); ++at) {
        const char letter = text[at];
        line += letter == '\n' ? 1 : 0;
        if (here == places && letter > ' ') {
            break;
        }
        if (inString || letter == '"') {
            inString = inString != (letter == '"');
            at += letter == '\\' ? 1 : 0;
        } else if (letter == '{' || letter == '[') {
            here.push_back(0);
        } else if (letter == ',' && !here.empty()) {
            ++here.back();
        } else if ((letter == '}' || letter == ']') && !here.empty()) {
            here.pop_back();
        }
    }
    return line;
}

int64_t lineInJson(const ByteSource& source, const std::vector<size_t>& places)
{
    return lineInJson(typedText(source), places);
}

const Json& member(const Json& object, std::string_view name)
{
    static const Json none;
    const auto found = object.find(name);
    return found == object.end() ? none : *found;
}

void appendMember(Json& object, std::string name, Json value)
{
    object.get_ref<Json::object_t&>().emplace_back(std::move(name), std::move(value));
}

} // namespace ckptscope
