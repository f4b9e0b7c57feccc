#include "core/pickle/machine.h"
#include "core/pickle/packed.h"
#include "core/text/wording.h"

#include <span>
#include <unordered_map>

namespace ckptscope::pickle {
namespace {

/// Writes a record for each value that the Machine finds.
class PackedBuilder {
public:
    using Handle = PackedGraph::Handle;

    explicit PackedBuilder(const Input& input) : m_input(input)
    {
        record(Kind::None, {});
        m_emptyTuple = record(Kind::Tuple, {0});
    }

    PackedGraph finish()
    {
        m_graph.root = pop();
        return std::move(m_graph);
    }

    void requireRoom() const
    {
        if (std::ssize(m_stack) + std::ssize(m_marks) > limits::pickleStack ||
            (int64_t{m_graph.words.size()} + m_memo.size()) * int64_t{sizeof(Handle)} + m_textBytes >
                limits::indexBytes) {
            refuse();
        }
    }

    [[noreturn]] void fail(std::string_view what) const
    {
        throw damaged(m_input.name(), fmt::format("its pickle has {} before byte {}", what, m_input.position()));
    }

    Handle top() const { return topItems(1).front(); }

    Handle pop()
    {
        const Handle handle = top();
        m_stack.pop_back();
        return handle;
    }

    std::string_view popText() { return PackedValue(m_graph, pop()).text(); }
    void drop(size_t count) { m_stack.resize(m_stack.size() - topItems(count).size()); }
    void pushMark() { m_marks.push_back(m_stack.size()); }
    bool isAtMark() const { return !m_marks.empty() && m_marks.back() == m_stack.size(); }

    size_t popMark()
    {
        if (m_marks.empty()) {
            fail("an opcode that lacks its mark");
        }
        const size_t count = m_stack.size() - m_marks.back();
        m_marks.pop_back();
        return count;
    }

    int64_t remembered() const { return m_memo.size(); }

    /// Every Python that can write an index numbers its objects from 0 on.
    void remember(int64_t index)
    {
        if (index != remembered()) {
            fail("an object that is numbered out of turn");
        }
        m_memo.add(top());
    }

    void recall(int64_t index)
    {
        if (index < 0 || index >= remembered()) {
            fail("a reference to an object that was never stored");
        }
        pushAgain(m_memo[index]);
    }

    bool pushAgain(Handle handle)
    {
        m_stack.push_back(handle);
        return true;
    }

    bool pushNone() { return pushAgain(PackedGraph::noneHandle); }
    bool pushBool(bool /*value*/) { return pushAgain(record(Kind::Bool, {})); }
    bool pushPersistent(Handle /*id*/) { return pushAgain(record(Kind::Persistent, {})); }
    bool pushDict(size_t count) { return pushItems(Kind::Dict, count); }
    bool append(size_t count) { return addToContainer(count, Kind::List); }
    bool setItems(size_t count) { return addToContainer(count, Kind::Dict); }

    bool push(const Object& scalar)
    {
        if (scalar.is(Kind::String) && scalar.integer > 0) {
            throw overLimit(m_input.name(), "its pickle has a text of " + shortBytes(scalar.integer));
        }
        return scalar.is(Kind::Int) ? pushInteger(scalar.integer) : pushText(scalar.kind, scalar.text);
    }

    bool pushInteger(int64_t number)
    {
        const auto low = static_cast<uint32_t>(number);
        return pushAgain(number >= 0 && number <= INT32_MAX
                             ? PackedGraph::smallIntegerBit | low
                             : record(Kind::Int, {low, static_cast<uint32_t>(number >> 32)}));
    }

    bool pushText(Kind kind, std::string_view text)
    {
        return pushAgain(kind == Kind::String || kind == Kind::Global ? record(kind, {numberOf(text)})
                                                                      : record(kind, {}));
    }

    bool pushItems(Kind kind, size_t count)
    {
        if (kind != Kind::Tuple) {
            const uint32_t batch = popBatch(count, PackedGraph::noneHandle);
            return pushAgain(record(kind, {batch}));
        }
        if (count == 0) {
            return pushAgain(m_emptyTuple);
        }
        const Handle tuple = record(kind, {});
        popToWords(count);
        return pushAgain(tuple);
    }

    bool pushCall(Handle callee, Handle args, bool /*isNew*/)
    {
        const std::string_view name = PackedValue(m_graph, callee).fullName();
        if ((args == m_emptyTuple && isDictClass(name)) || name == "collections.defaultdict") {
            return pushDict(0);
        }
        return pushAgain(record(Kind::Call, {callee, args, PackedGraph::noneHandle}));
    }

    bool setState(Handle state)
    {
        if (PackedValue(m_graph, top()).is(Kind::Call)) {
            m_graph.words[top() + PackedGraph::stateField] = state;
        }
        return true;
    }

private:
    /// What a string and its place in the table take beside the characters.
    static constexpr int64_t textOverhead = 112;

    std::span<const Handle> topItems(size_t count) const
    {
        if (count > m_stack.size() - (m_marks.empty() ? 0 : m_marks.back())) {
            fail("an opcode with too few operands");
        }
        return std::span(m_stack).last(count);
    }

    Handle record(Kind kind, std::initializer_list<uint32_t> fields)
    {
        const Handle handle = m_graph.words.size();
        m_graph.words.add(static_cast<uint32_t>(kind));
        for (const uint32_t field : fields) {
            m_graph.words.add(field);
        }
        return handle;
    }

    void popToWords(size_t count)
    {
        const std::span items = topItems(count);
        m_graph.words.add(count);
        for (const Handle item : items) {
            m_graph.words.add(item);
        }
        drop(count);
    }

    /// Returns the newest batch.
    uint32_t popBatch(size_t count, uint32_t previous)
    {
        if (count == 0) {
            return previous;
        }
        const uint32_t batch = m_graph.words.size();
        m_graph.words.add(previous);
        popToWords(count);
        return batch;
    }

    /// What is added to a set or to an instance is not kept, since nothing in an index is read from there.
    bool addToContainer(size_t count, Kind kept)
    {
        const Handle container = topItems(count + 1).front();
        if (const Kind kind = PackedValue(m_graph, container).kind(); kind == kept) {
            uint32_t& newest = m_graph.words[container + PackedGraph::batchField];
            newest = popBatch(count, newest);
        } else if (kind == Kind::Set || kind == Kind::Call) {
            drop(count);
        } else {
            fail("an opcode that adds to something that cannot take it");
        }
        return true;
    }

    /// Each rank has its own copy of every name. Repeats count towards the limit, since hashing them takes time.
    uint32_t numberOf(std::string_view text)
    {
        m_textBytes += std::ssize(text);
        auto found = m_textNumbers.find(text);
        if (found == m_textNumbers.end()) {
            m_textBytes += textOverhead;
            const auto number = static_cast<uint32_t>(m_graph.texts.size());
            found = m_textNumbers.emplace(m_graph.texts.emplace_back(text), number).first;
        }
        return found->second;
    }

    [[noreturn]] void refuse() const
    {
        throw overLimit(m_input.name(),
                        std::ssize(m_stack) + std::ssize(m_marks) > limits::pickleStack
                            ? fmt::format("its pickle stacks up more than {} objects", limits::pickleStack)
                            : "its pickle holds more than " + shortBytes(limits::indexBytes));
    }

    const Input& m_input;
    PackedGraph m_graph;
    Handle m_emptyTuple = PackedGraph::noneHandle;
    std::vector<Handle> m_stack;
    std::vector<size_t> m_marks;
    Words m_memo;
    std::unordered_map<std::string_view, uint32_t> m_textNumbers;
    int64_t m_textBytes = 0;
};

} // namespace

PackedGraph readPacked(const ByteSource& source)
{
    if (source.size() > limits::indexFileBytes) {
        throw overLimit(source.name(), "it is an index of more than " + shortBytes(limits::indexFileBytes));
    }
    Input input(source);
    return Machine<PackedBuilder>(input).run();
}

} // namespace ckptscope::pickle
