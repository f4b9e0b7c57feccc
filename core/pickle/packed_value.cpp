#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/pickle/packed.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::pickle {

template <typename Visit>
void PackedValue::forEachBatch(Visit visit) const
{
    if (is(Kind::Tuple)) {
        visit(m_handle + 2, field(1));
    } else if (is(Kind::List) || is(Kind::Dict)) {
        const Words& words = m_graph->words;
        for (uint32_t batch = field(PackedGraph::batchField); batch != PackedGraph::noneHandle; batch = words[batch]) {
            visit(batch + 2, words[batch + 1]);
        }
    }
}

PackedValue PackedValue::ofCall(uint32_t number) const
{
    return {*m_graph, is(Kind::Call) ? field(number) : PackedGraph::noneHandle};
}

int64_t PackedValue::integer() const
{
    if (isSmallInteger()) {
        return m_handle - PackedGraph::smallIntegerBit;
    }
    return is(Kind::Int) ? static_cast<int64_t>((uint64_t{field(2)} << 32) | field(1)) : 0;
}

const std::string& PackedValue::text() const
{
    return is(Kind::String) || is(Kind::Global) ? m_graph->texts[field(1)] : none().text;
}

std::string_view PackedValue::fullName() const
{
    const PackedValue named = is(Kind::Call) ? ofCall(PackedGraph::calleeField) : *this;
    return named.is(Kind::Global) ? std::string_view(named.text()) : std::string_view();
}

std::string_view PackedValue::shortName() const
{
    const std::string_view name = fullName();
    return name.substr(name.rfind('.') + 1);
}

int64_t PackedValue::size() const
{
    int64_t size = 0;
    forEachBatch([&size](uint32_t /*first*/, uint32_t count) { size += count; });
    return is(Kind::Dict) ? size / 2 : size;
}

std::vector<PackedValue> PackedValue::items() const
{
    std::vector<PackedValue> all;
    if (isSequence()) {
        forEachBatch([&](uint32_t first, uint32_t count) {
            while (count > 0) {
                all.push_back(at(first + --count));
            }
        });
        std::ranges::reverse(all);
    }
    return all;
}

std::vector<std::pair<PackedValue, PackedValue>> PackedValue::entries() const
{
    std::vector<std::pair<PackedValue, PackedValue>> all;
    if (is(Kind::Dict)) {
        all.reserve(size());
        forEachBatch([&](uint32_t first, uint32_t count) {
            for (; count > 0; count -= 2) {
                all.emplace_back(at(first + count - 2), at(first + count - 1));
            }
        });
        std::ranges::reverse(all);
    }
    return all;
}

std::optional<std::vector<int64_t>> PackedValue::integers() const
{
    PackedValue sequence = *this;
    if (const PackedValue args = ofCall(PackedGraph::argsField);
        args.is(Kind::Tuple) && args.size() == 1 && fullName() == "torch.Size") {
        sequence = at(args.m_handle + 2);
    }
    if (!sequence.isSequence()) {
        return std::nullopt;
    }
    int64_t left = sequence.size();
    if (left > limits::dimensions) {
        throw overLimit({}, fmt::format("a tensor has more than {} dimensions", limits::dimensions));
    }
    std::vector<int64_t> numbers(left);
    bool areIntegers = true;
    sequence.forEachBatch([&](uint32_t first, uint32_t count) {
        while (count > 0) {
            const PackedValue item = at(first + --count);
            areIntegers = areIntegers && item.is(Kind::Int);
            numbers[--left] = item.integer();
        }
    });
    return areIntegers ? std::optional(std::move(numbers)) : std::nullopt;
}

PackedValue PackedValue::attribute(std::string_view name) const
{
    std::optional<PackedValue> found;
    if (const PackedValue dict = state(); dict.is(Kind::Dict)) {
        int64_t seen = 0;
        dict.forEachBatch([&](uint32_t first, uint32_t count) {
            if (seen += count / 2; seen > limits::indexAttributes) {
                throw overLimit({}, fmt::format("an object has more than {} attributes", limits::indexAttributes));
            }
            for (; count > 0 && !found; count -= 2) {
                if (at(first + count - 2).text() == name) {
                    found = at(first + count - 1);
                }
            }
        });
    }
    return found.value_or(PackedValue(*m_graph, PackedGraph::noneHandle));
}

} // namespace ckptscope::pickle
