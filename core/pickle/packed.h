#pragma once

#include "core/io/byte_source.h"
#include "core/pickle/object.h"

#include <array>
#include <memory>

/// A pickle in a fraction of the memory of a Graph, for the index of a distributed checkpoint, which has tens of
/// millions of small objects. It keeps the values of integers and texts only.
namespace ckptscope::pickle {

/// Grows without moving, so that it is never in memory twice.
class Words {
public:
    uint32_t size() const { return m_size; }
    uint32_t operator[](uint32_t index) const { return (*m_blocks[index / blockWords])[index % blockWords]; }
    uint32_t& operator[](uint32_t index) { return (*m_blocks[index / blockWords])[index % blockWords]; }

    void add(uint32_t word)
    {
        if (m_size % blockWords == 0) {
            m_blocks.push_back(std::make_unique<Block>());
        }
        (*m_blocks.back())[m_size++ % blockWords] = word;
    }

private:
    static constexpr uint32_t blockWords = 1 << 12;
    using Block = std::array<uint32_t, blockWords>;

    std::vector<std::unique_ptr<Block>> m_blocks;
    uint32_t m_size = 0;
};

/// A value is a Handle: a small integer itself, or the place of its record in `words`. A record starts with its Kind.
/// Then an Int has its two halves, a text its number in `texts`, and a Tuple its length and items. A Call has its
/// callee, args and state, and any other container its newest batch. A batch is what one opcode added: the batch before
/// it, its length, and the items, or keys and values in turn.
struct PackedGraph {
    using Handle = uint32_t;
    /// Also where there is no batch.
    static constexpr Handle noneHandle = 0;
    static constexpr Handle smallIntegerBit = Handle{1} << 31;
    static constexpr uint32_t batchField = 1;
    static constexpr uint32_t calleeField = 1;
    static constexpr uint32_t argsField = 2;
    static constexpr uint32_t stateField = 3;

    Words words;
    /// Each only once.
    std::deque<std::string> texts;
    Handle root = noneHandle;
};

/// Reads a PackedGraph as an Object would be read. Where there is no such thing it gives None, 0 or nothing.
class PackedValue {
public:
    PackedValue(const PackedGraph& graph, PackedGraph::Handle handle) : m_graph(&graph), m_handle(handle) {}

    Kind kind() const { return isSmallInteger() ? Kind::Int : static_cast<Kind>(field(0)); }
    bool is(Kind other) const { return kind() == other; }
    bool isSequence() const { return is(Kind::Tuple) || is(Kind::List); }

    int64_t integer() const;
    /// Of a String or a Global.
    const std::string& text() const;
    /// "module.name" of a Global, or of a Call's callee.
    std::string_view fullName() const;
    std::string_view shortName() const;

    /// How many items a sequence has, or entries a dict.
    int64_t size() const;
    std::vector<PackedValue> items() const;
    std::vector<std::pair<PackedValue, PackedValue>> entries() const;
    /// A tuple or list of integers, also inside a `torch.Size`. Throws if they are more than a tensor has dimensions.
    std::optional<std::vector<int64_t>> integers() const;

    PackedValue state() const { return ofCall(PackedGraph::stateField); }
    /// From the instance's `__dict__`. Throws if that is so large that a search for each piece would be slow.
    PackedValue attribute(std::string_view name) const;

private:
    bool isSmallInteger() const { return m_handle >= PackedGraph::smallIntegerBit; }
    uint32_t field(uint32_t number) const { return m_graph->words[m_handle + number]; }
    PackedValue at(uint32_t place) const { return {*m_graph, m_graph->words[place]}; }
    PackedValue ofCall(uint32_t number) const;
    /// Calls `visit(first, count)` with the places of a container's items, from the newest batch to the oldest.
    template <typename Visit>
    void forEachBatch(Visit visit) const;

    const PackedGraph* m_graph;
    PackedGraph::Handle m_handle;
};

/// Nothing is imported or called. An OrderedDict that starts empty is a Dict.
PackedGraph readPacked(const ByteSource& source);

} // namespace ckptscope::pickle
