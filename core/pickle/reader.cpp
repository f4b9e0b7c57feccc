#include "core/pickle/reader.h"

#include "core/pickle/literals.h"
#include "core/pickle/opcodes.h"
#include "core/pickle/stack.h"

#include <fmt/format.h>

#include <array>

namespace ckptscope::pickle {
namespace {

constexpr int64_t maxKeptBytes = int64_t{1} << 24;

bool isOneOf(std::string_view name, std::initializer_list<std::string_view> names)
{
    return std::ranges::find(names, name) != names.end();
}

/// Python's unpickling stack machine, except that a call is recorded instead of made.
class Machine : private Stack {
public:
    explicit Machine(Input& input) : Stack(input), m_input(input) {}

    Graph run()
    {
        for (Op op = m_input.number<Op>(); op != Op::Stop; op = m_input.number<Op>()) {
            requireRoom();
            if (!pushesScalar(op) && !buildsContainer(op) && !buildsInstance(op) && !keepsBooks(op)) {
                fail(fmt::format("the unknown opcode 0x{:02x}", static_cast<int>(op)));
            }
        }
        return finish();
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
        case Op::Mark: pushMark(); break;
        // With nothing above the mark, POP removes the mark: protocol 0 does that for a tuple in a cycle.
        case Op::Pop: popItems(isAtMark() ? popMark() : 1); break;
        case Op::PopMark: popItems(popMark()); break;
        case Op::Dup: pushAgain(top()); break;
        case Op::Put: remember(decimalLiteral(m_input.line()).integer); break;
        case Op::BinPut: remember(m_input.number<uint8_t>()); break;
        case Op::LongBinPut: remember(m_input.number<uint32_t>()); break;
        case Op::Memoize: remember(remembered()); break;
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

    Input& m_input;
    Object* m_none = nullptr;
    Object* m_true = nullptr;
    Object* m_false = nullptr;
    std::array<Object*, 256> m_smallIntegers{};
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
