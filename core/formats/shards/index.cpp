#include "core/formats/shards/index.h"

#include "core/io/error.h"
#include "core/text/json_scan.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <map>

namespace ckptscope {
namespace {

class WeightMapListener : public JsonListener {
public:
    explicit WeightMapListener(const std::string& file) : m_file(file) {}

    bool hasMap() const { return m_hasMap; }

    ShardIndex take()
    {
        if (!m_hasMap) {
            throw damaged(m_file, "it has no weight_map");
        }
        return std::move(m_index);
    }

    void open(bool isObject) override
    {
        refuseIfInMap();
        m_isInMap = ++m_depth == 2 && isObject && m_isAtMap;
        m_hasMap = m_hasMap || m_isInMap;
    }

    void close() override
    {
        --m_depth;
        m_isInMap = false;
    }

    void key(std::string_view name) override
    {
        if (m_isInMap) {
            m_index.entries.push_back({std::string(name)});
        }
        m_isAtMap = m_depth == 1 && name == "weight_map";
    }

    void string(std::string_view text) override
    {
        if (!m_isInMap) {
            return;
        }
        auto known = m_numbers.find(text);
        if (known == m_numbers.end()) {
            known = m_numbers.emplace(text, m_index.files.size()).first;
            m_index.files.emplace_back(text);
        }
        m_index.entries.back().file = known->second;
    }

    void scalar(Json /*value*/) override { refuseIfInMap(); }

private:
    void refuseIfInMap() const
    {
        if (m_isInMap) {
            throw damaged(m_file, fmt::format("it gives no file name for '{}'", m_index.entries.back().key));
        }
    }

    const std::string& m_file;
    ShardIndex m_index;
    std::map<std::string, size_t, std::less<>> m_numbers;
    int m_depth = 0;
    bool m_isAtMap = false;
    bool m_isInMap = false;
    bool m_hasMap = false;
};

class MapSeeker : public WeightMapListener {
public:
    using WeightMapListener::WeightMapListener;

    void open(bool isObject) override
    {
        WeightMapListener::open(isObject);
        if (hasMap()) {
            throw Cancelled();
        }
    }
};

} // namespace

bool hasWeightMap(std::string_view text)
{
    if (!contains(text, R"("weight_map")")) {
        return false;
    }
    const std::string file;
    try {
        MapSeeker seeker(file);
        scanJson(text, JsonDialect::Lenient, file, seeker);
        return false;
    } catch (const std::exception&) { // found, or damaged before it
        return true;
    }
}

ShardIndex parseShardIndex(std::string_view text, const std::string& file)
{
    WeightMapListener listener(file);
    scanJson(text, JsonDialect::Lenient, file, listener);
    return listener.take();
}

} // namespace ckptscope
