#include "core/pickle/reader.h"

#include "core/io/limits.h"
#include "core/io/text.h"
#include "core/pickle/literals.h"
#include "core/pickle/opcodes.h"

#include <fmt/format.h>

#include <array>
#include <unordered_map>

namespace ckptscope::pickle {
namespace {

constexpr int64_t maxKeptBytes = int64_t{1} << 24;

bool isOneOf(std::string_view name, std::initializer_list<std::string_view> names)
{
    return std::ranges::find(names, name) != names.end();
}

/// Python's unpickling stack machine, except that a call is recorded instead of made.
class Machine {
public:
    explicit Machine(Input& input) : m_input(input) {}

    Graph run()
    {
        for (Op op = m_input.number<Op>(); op != Op::Stop; op = m_input.number<Op>()) {
            requireRoom();
            if (!pushesScalar(op) && !buildsContainer(op) && !buildsInstance(op) && !keepsBooks(op)) {
                fail(fmt::format("the unknown opcode 0x{:02x}", static_cast<int>(op)));
            }
        }
        m_graph.root = &pop();
        m_graph.bytes = m_input.position();
        return std::move(m_graph);
    }

private:
    bool pushesScalar(Op op)
    {
        switch (op) {
        case Op::None: return pushShared(m_none, {});
        case Op::NewTrue: return pushShared(m_true, {.kind = Kind::Bool, .integer = 1});
        case Op::NewFalse: return pushShared(m_false, {.kind = Kind::Bool});
        case Op::Int:
        case Op::Long: return push(decimalLiteral(m_input.line()));
        case Op::BinInt: return push({.kind = Kind::Int, .integer = m_input.number<int32_t>()});
        case Op::BinInt1: {
            const auto number = m_input.number<uint8_t>();
            return pushShared(m_smallIntegers[number], {.kind = Kind::Int, .integer = number});
        }
        case Op::BinInt2: return push({.kind = Kind::Int, .integer = m_input.number<uint16_t>()});
        case Op::Long1: return push(binaryInteger(m_input.take(m_input.number<uint8_t>())));
        case Op::Long4: return push(binaryInteger(m_input.take(m_input.number<int32_t>())));
        case Op::Float: return push(floatLiteral(m_input.line()));
        case Op::BinFloat:
            return push(
                {.kind = Kind::Float, .real = std::bit_cast<double>(__builtin_bswap64(m_input.number<uint64_t>()))});
        case Op::String: return push(python2String(unquote(m_input.line())));
        case Op::BinString: return pushPython2String(m_input.number<int32_t>());
        case Op::ShortBinString: return pushPython2String(m_input.number<uint8_t>());
        case Op::Unicode: return push({.kind = Kind::String, .text = decodeRawUnicode(m_input.line())});
        case Op::ShortBinUnicode: return pushRaw(Kind::String, m_input.number<uint8_t>());
        case Op::BinUnicode: return pushRaw(Kind::String, m_input.number<uint32_t>());
        case Op::BinUnicode8: return pushRaw(Kind::String, m_input.number<int64_t>());
        case Op::ShortBinBytes: return pushRaw(Kind::Bytes, m_input.number<uint8_t>());
        case Op::BinBytes: return pushRaw(Kind::Bytes, m_input.number<uint32_t>());
        case Op::BinBytes8:
        case Op::ByteArray8: return pushRaw(Kind::Bytes, m_input.number<int64_t>());
        default: return false;
        }
    }

    bool buildsContainer(Op op)
    {
        switch (op) {
        case Op::EmptyTuple: return pushItems(Kind::Tuple, 0);
        case Op::Tuple1: return pushItems(Kind::Tuple, 1);
        case Op::Tuple2: return pushItems(Kind::Tuple, 2);
        case Op::Tuple3: return pushItems(Kind::Tuple, 3);
        case Op::Tuple: return pushItems(Kind::Tuple, popMark());
        case Op::EmptyList: return pushItems(Kind::List, 0);
        case Op::List: return pushItems(Kind::List, popMark());
        case Op::EmptySet: return pushItems(Kind::Set, 0);
        case Op::FrozenSet: return pushItems(Kind::Set, popMark());
        case Op::EmptyDict: return push({.kind = Kind::Dict});
        case Op::Dict: {
            const auto items = popItems(popMark());
            return push({.kind = Kind::Dict}) && setItems(items);
        }
        case Op::Append: return append(popItems(1));
        case Op::Appends:
        case Op::AddItems: return append(popItems(popMark()));
        case Op::SetItem: return setItems(popItems(2));
        case Op::SetItems: return setItems(popItems(popMark()));
        default: return false;
        }
    }

    bool buildsInstance(Op op)
    {
        switch (op) {
        case Op::Global: return push(readGlobal());
        case Op::StackGlobal: {
            const auto parts = popItems(2);
            return push({.kind = Kind::Global, .text = globalName(parts[0]->text, parts[1]->text)});
        }
        case Op::Ext1: return pushExtension(m_input.number<uint8_t>());
        case Op::Ext2: return pushExtension(m_input.number<uint16_t>());
        case Op::Ext4: return pushExtension(m_input.number<int32_t>());
        case Op::Reduce:
        case Op::NewObj:
        case Op::NewObjEx: {
            const auto parts = popItems(op == Op::NewObjEx ? 3 : 2);
            return pushCall(*parts[0], *parts[1], op != Op::Reduce);
        }
        case Op::Inst: {
            const Object& type = create(readGlobal());
            return pushCall(type, create({.kind = Kind::Tuple, .items = popItems(popMark())}), false);
        }
        case Op::Obj: {
            const size_t count = popMark();
            const Object& args = create({.kind = Kind::Tuple, .items = popItems(count - 1)});
            return pushCall(pop(), args, false);
        }
        case Op::Build: {
            const Object& state = pop();
            container().state = &state;
            return true;
        }
        case Op::PersId: return pushPersistent(create({.kind = Kind::String, .text = m_input.line()}));
        case Op::BinPersId: return pushPersistent(pop());
        default: return false;
        }
    }

    bool keepsBooks(Op op)
    {
        switch (op) {
        case Op::Proto:
            if (const int protocol = m_input.number<uint8_t>(); protocol > 5) {
                fail(fmt::format("the unknown protocol {}", protocol));
            }
            break;
        case Op::Frame: m_input.take(8); break;
        case Op::Mark: m_marks.push_back(m_stack.size()); break;
        // With nothing above the mark, POP removes the mark: protocol 0 does that for a tuple in a cycle.
        case Op::Pop: popItems(!m_marks.empty() && m_marks.back() == m_stack.size() ? popMark() : 1); break;
        case Op::PopMark: popItems(popMark()); break;
        case Op::Dup: pushAgain(top()); break;
        case Op::Put: remember(decimalLiteral(m_input.line()).integer); break;
        case Op::BinPut: remember(m_input.number<uint8_t>()); break;
        case Op::LongBinPut: remember(m_input.number<uint32_t>()); break;
        case Op::Memoize: remember(std::ssize(m_memo) + std::ssize(m_strayMemo)); break;
        case Op::Get: recall(decimalLiteral(m_input.line()).integer); break;
        case Op::BinGet: recall(m_input.number<uint8_t>()); break;
        case Op::LongBinGet: recall(m_input.number<uint32_t>()); break;
        case Op::ReadOnlyBuffer: break;
        case Op::NextBuffer: fail("a reference to a buffer that was kept outside the file");
        default: return false;
        }
        return true;
    }

    bool pushCall(const Object& callee, const Object& args, bool isNew)
    {
        const std::string_view name = callee.is(Kind::Global) ? callee.fullName() : "";
        if (isOneOf(name, {"collections.OrderedDict", "builtins.dict", "collections.Counter"})) {
            return pushDictFrom(args.item(0));
        }
        if (name == "collections.defaultdict") {
            return push({.kind = Kind::Dict});
        }
        if (isOneOf(name, {"builtins.set", "builtins.frozenset"})) {
            return push({.kind = Kind::Set, .items = args.item(0).items});
        }
        if (name == "_codecs.encode" && args.item(0).is(Kind::String)) {
            return pushLatin1Bytes(args.item(0));
        }
        // What protocols 0 and 1 write for NEWOBJ: (class, built-in base, the base's value).
        if (name == "copyreg._reconstructor") {
            const Object& value = args.item(2);
            return push({.kind = Kind::Call,
                         .isNew = true,
                         .items = value.items,
                         .entries = value.entries,
                         .callee = &args.item(0),
                         .args = &none()});
        }
        return push({.kind = Kind::Call, .isNew = isNew, .callee = &callee, .args = &args});
    }

    /// Python 2 passes an OrderedDict its items as a list of pairs.
    bool pushDictFrom(const Object& initial)
    {
        Object dict{.kind = Kind::Dict, .entries = initial.entries};
        for (const Object* pair : initial.items) {
            dict.entries.push_back({&pair->item(0), &pair->item(1)});
        }
        return push(std::move(dict));
    }

    /// Protocol 2 has no bytes, and writes them as text with one character for each.
    bool pushLatin1Bytes(const Object& text)
    {
        Object bytes{.kind = Kind::Bytes, .integer = text.integer};
        for (size_t i = 0; i < text.text.size(); ++i) {
            const auto lead = static_cast<uint8_t>(text.text[i]);
            bytes.text += static_cast<char>(lead < 0x80 ? lead : (lead << 6) | (text.text.c_str()[++i] & 0x3F));
        }
        return push(std::move(bytes));
    }

    Object readGlobal()
    {
        const std::string module = m_input.line();
        return {.kind = Kind::Global, .text = globalName(module, m_input.line())};
    }

    static std::string globalName(std::string_view module, std::string_view name)
    {
        constexpr size_t longest = 1000;
        module = module == "__builtin__" ? "builtins" : module == "copy_reg" ? "copyreg" : module;
        return fmt::format("{}.{}", module.substr(0, longest), name.substr(0, longest));
    }

    bool pushExtension(int code) { return push({.kind = Kind::Global, .text = fmt::format("extension.{}", code)}); }

    bool pushPersistent(const Object& id)
    {
        push({.kind = Kind::Persistent, .args = &id});
        m_graph.persistents.push_back(&top());
        return true;
    }

    bool pushRaw(Kind kind, int64_t length)
    {
        if (length > maxKeptBytes) {
            m_input.skip(length);
            return push({.kind = kind, .integer = length});
        }
        return push({.kind = kind, .text = std::string(m_input.take(length))});
    }

    bool pushPython2String(int64_t length)
    {
        return length > maxKeptBytes ? pushRaw(Kind::Bytes, length)
                                     : push(python2String(std::string(m_input.take(length))));
    }

    bool pushItems(Kind kind, size_t count) { return push({.kind = kind, .items = popItems(count)}); }

    bool append(const std::vector<const Object*>& items)
    {
        spend(items.size() * sizeof(void*));
        container().items.insert(top().items.end(), items.begin(), items.end());
        return true;
    }

    bool setItems(const std::vector<const Object*>& items)
    {
        if (items.size() % 2 != 0) {
            fail("a dict key with no value");
        }
        spend(items.size() * sizeof(void*));
        for (size_t i = 0; i < items.size(); i += 2) {
            container().entries.push_back({items[i], items[i + 1]});
        }
        return true;
    }

    void remember(int64_t index)
    {
        if (index >= 0 && index < std::ssize(m_memo)) {
            m_memo[index] = &top();
        } else if (index == std::ssize(m_memo) && m_strayMemo.empty()) {
            m_memo.push_back(&top());
        } else {
            m_strayMemo[index] = &top();
        }
        if (std::ssize(m_memo) + std::ssize(m_strayMemo) > limits::values) {
            refuse(fmt::format("has more than {} objects", limits::values));
        }
    }

    void recall(int64_t index)
    {
        if (index >= 0 && index < std::ssize(m_memo)) {
            pushAgain(*m_memo[index]);
        } else if (const auto found = m_strayMemo.find(index); found != m_strayMemo.end()) {
            pushAgain(*found->second);
        } else {
            fail("a reference to an object that was never stored");
        }
    }

    /// Readers copy a text for each reference to it.
    void pushAgain(Object& object)
    {
        spend(object.text.size());
        m_stack.push_back(&object);
    }

    /// For the few values that make up half of most pickles.
    bool pushShared(Object*& shared, Object value)
    {
        shared = shared ? shared : &create(std::move(value));
        m_stack.push_back(shared);
        return true;
    }

    Object& create(Object object)
    {
        if (std::ssize(m_graph.objects) >= limits::values) {
            refuse(fmt::format("has more than {} objects", limits::values));
        }
        spend(object.text.size() + (object.items.size() + 2 * object.entries.size()) * sizeof(void*));
        return m_graph.objects.emplace_back(std::move(object));
    }

    bool push(Object object)
    {
        m_stack.push_back(&create(std::move(object)));
        return true;
    }

    void requireItems(size_t count) const
    {
        if (count > m_stack.size() - (m_marks.empty() ? 0 : m_marks.back())) {
            fail("an opcode with too few operands");
        }
    }

    Object& top()
    {
        requireItems(1);
        return *m_stack.back();
    }

    Object& container()
    {
        if (top().kind <= Kind::Int) {
            fail("an opcode that adds to a number or to None");
        }
        return top();
    }

    Object& pop()
    {
        Object& object = top();
        m_stack.pop_back();
        return object;
    }

    std::vector<const Object*> popItems(size_t count)
    {
        requireItems(count);
        std::vector<const Object*> items(m_stack.end() - static_cast<ptrdiff_t>(count), m_stack.end());
        m_stack.resize(m_stack.size() - count);
        return items;
    }

    /// Returns how many items lay above the mark.
    size_t popMark()
    {
        if (m_marks.empty()) {
            fail("an opcode that lacks its mark");
        }
        const size_t count = m_stack.size() - m_marks.back();
        m_marks.pop_back();
        return count;
    }

    void requireRoom()
    {
        if (++m_steps > limits::pickleSteps) {
            refuse(fmt::format("takes more than {} steps", limits::pickleSteps));
        }
        if (std::ssize(m_stack) + std::ssize(m_marks) > limits::pickleStack) {
            refuse(fmt::format("stacks up more than {} objects", limits::pickleStack));
        }
    }

    /// Copies count too, since a few bytes of pickle can copy a large container.
    void spend(size_t bytes)
    {
        m_bytes += static_cast<int64_t>(bytes);
        if (m_bytes > limits::pickleBytes) {
            refuse(fmt::format("holds more than {} of text and items", shortBytes(limits::pickleBytes)));
        }
    }

    [[noreturn]] void refuse(const std::string& what) const { throw overLimit(m_input.name(), "its pickle " + what); }

    [[noreturn]] void fail(std::string_view what) const
    {
        throw damaged(m_input.name(), fmt::format("its pickle has {} before byte {}", what, m_input.position()));
    }

    Input& m_input;
    Graph m_graph;
    std::vector<Object*> m_stack;
    std::vector<size_t> m_marks;
    /// Python numbers its objects from 0 on. Other writers may not.
    std::vector<Object*> m_memo;
    std::unordered_map<int64_t, Object*> m_strayMemo;
    Object* m_none = nullptr;
    Object* m_true = nullptr;
    Object* m_false = nullptr;
    std::array<Object*, 256> m_smallIntegers{};
    int64_t m_steps = 0;
    int64_t m_bytes = 0;
};

} // namespace

Graph read(Input& input)
{
    try {
        return Machine(input).run();
    } catch (const Error& error) {
        throw error.in(input.name());
    }
}

Graph read(const ByteSource& source)
{
    Input input(source);
    return read(input);
}

} // namespace ckptscope::pickle
