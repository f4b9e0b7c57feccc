#include "core/formats/safetensors/safetensors_header.h"

#include "core/io/error.h"
#include "core/text/json_scan.h"

#include <fmt/format.h>

#include <utility>

namespace ckptscope {
namespace {

class HeaderListener : public JsonListener {
public:
    explicit HeaderListener(const std::string& file) : m_file(file) {}

    SafetensorsHeader take()
    {
        m_header.metadata = m_metadata.take();
        return std::move(m_header);
    }

    void open(bool isObject) override
    {
        if (m_field == Field::Metadata) {
            m_metadata.open(isObject);
        } else {
            require(m_depth <= entriesDepth ? isObject : m_field == Field::Other || (!isObject && isAtList()));
        }
        ++m_depth;
    }

    void close() override
    {
        if (--m_depth == 0) {
            return;
        }
        if (m_field == Field::Metadata) {
            m_metadata.close();
        } else if (m_depth == entriesDepth) {
            require(std::exchange(m_fieldsRead, 0) == 3);
        } else if (isAtList()) {
            takeList();
        }
    }

    void key(std::string_view name) override
    {
        if (m_depth == entriesDepth) {
            m_field = name == "__metadata__" ? Field::Metadata : Field::None;
            if (m_field == Field::None) {
                m_header.entries.push_back({std::string(name)});
            }
        } else if (m_field == Field::Metadata) {
            m_metadata.key(name);
        } else if (m_depth == fieldsDepth) {
            m_field = name == "dtype"          ? Field::Type
                      : name == "shape"        ? Field::Sizes
                      : name == "data_offsets" ? Field::Range
                                               : Field::Other;
        }
    }

    void string(std::string_view text) override
    {
        if (m_field == Field::Metadata) {
            m_metadata.string(text);
        } else if (m_field != Field::Other) {
            require(m_field == Field::Type);
            m_header.entries.back().dtype = text;
            ++m_fieldsRead;
        }
    }

    void scalar(Json value) override
    {
        if (m_field == Field::Metadata) {
            m_metadata.scalar(std::move(value));
        } else if (m_field != Field::Other) {
            require(m_depth > fieldsDepth && value.is_number_integer() && value.get<int64_t>() >= 0);
            m_numbers.push_back(value.get<int64_t>());
        }
    }

private:
    /// What the last key announced. The library passes over fields that it does not know.
    enum class Field { None, Metadata, Type, Sizes, Range, Other };
    static constexpr int entriesDepth = 1;
    static constexpr int fieldsDepth = 2;

    bool isAtList() const { return m_depth == fieldsDepth && (m_field == Field::Sizes || m_field == Field::Range); }

    void takeList()
    {
        SafetensorsHeader::Entry& entry = m_header.entries.back();
        if (m_field == Field::Sizes) {
            entry.shape = m_numbers;
        } else {
            require(m_numbers.size() == 2);
            entry.range = {m_numbers[0], m_numbers[1]};
        }
        m_numbers.clear();
        ++m_fieldsRead;
    }

    void require(bool isWellFormed) const
    {
        if (!isWellFormed) {
            throw damaged(m_file, m_header.entries.empty() ? "its header is not a JSON object"
                                                           : fmt::format("the header's entry for '{}' is malformed",
                                                                         m_header.entries.back().key));
        }
    }

    const std::string& m_file;
    SafetensorsHeader m_header;
    JsonBuilder m_metadata;
    int m_depth = 0;
    Field m_field = Field::None;
    int m_fieldsRead = 0;
    Shape m_numbers;
};

} // namespace

std::optional<Shape> naturalsIn(const Json& array)
{
    Shape numbers;
    for (const Json& each : array) {
        if (!each.is_number_integer() || each.get<int64_t>() < 0) {
            return std::nullopt;
        }
        numbers.push_back(each.get<int64_t>());
    }
    return array.is_array() ? std::optional(numbers) : std::nullopt;
}

SafetensorsHeader parseSafetensorsHeader(std::string_view text, const std::string& file)
{
    HeaderListener listener(file);
    scanJson(text, JsonDialect::Strict, file, listener);
    return listener.take();
}

} // namespace ckptscope
