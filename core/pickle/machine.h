#pragma once

#include "core/pickle/input.h"
#include "core/pickle/literals.h"
#include "core/pickle/opcodes.h"

#include <fmt/format.h>

#include <bit>

namespace ckptscope::pickle {

/// Whether calling this class makes a dict of its first argument.
inline bool isDictClass(std::string_view name)
{
    return name == "collections.OrderedDict" || name == "builtins.dict" || name == "collections.Counter";
}

/// Python's unpickling stack machine, except that a call is recorded instead of made. It says what each opcode means,
/// and the `Builder` has the stack and keeps the values. Whatever pushes returns true, so that a case can end in it.
template <typename Builder>
class Machine {
public:
    explicit Machine(Input& input) : m_input(input), m_builder(input) {}

    auto run()
    {
        try {
            for (Op op = m_input.number<Op>(); op != Op::Stop; op = m_input.number<Op>()) {
                m_builder.requireRoom();
                if (!keepsBooks(op) && !buildsContainer(op) && !pushesScalar(op) && !buildsInstance(op)) {
                    m_builder.fail(fmt::format("the unknown opcode 0x{:02x}", static_cast<int>(op)));
                }
            }
            return m_builder.finish();
        } catch (const Error& error) {
            throw error.in(m_input.name());
        }
    }

private:
    static constexpr int64_t maxKeptBytes = int64_t{1} << 24;
    static constexpr bool keepsPlaces = requires { &Builder::pushPlaced; };

    bool pushesScalar(Op op)
    {
        switch (op) {
        case Op::None: return m_builder.pushNone();
        case Op::NewTrue: return m_builder.pushBool(true);
        case Op::NewFalse: return m_builder.pushBool(false);
        case Op::Int:
        case Op::Long: return m_builder.push(decimalLiteral(m_input.line()));
        case Op::BinInt: return m_builder.pushInteger(m_input.number<int32_t>());
        case Op::BinInt1: return m_builder.pushInteger(m_input.number<uint8_t>());
        case Op::BinInt2: return m_builder.pushInteger(m_input.number<uint16_t>());
        case Op::Long1: return m_builder.push(binaryInteger(m_input.take(m_input.number<uint8_t>())));
        case Op::Long4: return m_builder.push(binaryInteger(m_input.take(m_input.number<int32_t>())));
        case Op::Float: return m_builder.push(floatLiteral(m_input.line()));
        case Op::BinFloat:
            return m_builder.push(
                {.kind = Kind::Float, .real = std::bit_cast<double>(__builtin_bswap64(m_input.number<uint64_t>()))});
        case Op::String: return m_builder.push(python2String(unquote(m_input.line())));
        case Op::BinString: return pushPython2String(m_input.number<int32_t>());
        case Op::ShortBinString: return pushPython2String(m_input.number<uint8_t>());
        case Op::Unicode: return m_builder.pushText(Kind::String, decodeRawUnicode(m_input.line()));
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
        case Op::EmptyTuple: return m_builder.pushItems(Kind::Tuple, 0);
        case Op::Tuple1: return m_builder.pushItems(Kind::Tuple, 1);
        case Op::Tuple2: return m_builder.pushItems(Kind::Tuple, 2);
        case Op::Tuple3: return m_builder.pushItems(Kind::Tuple, 3);
        case Op::Tuple: return m_builder.pushItems(Kind::Tuple, m_builder.popMark());
        case Op::EmptyList: return m_builder.pushItems(Kind::List, 0);
        case Op::List: return m_builder.pushItems(Kind::List, m_builder.popMark());
        case Op::EmptySet: return m_builder.pushItems(Kind::Set, 0);
        case Op::FrozenSet: return m_builder.pushItems(Kind::Set, m_builder.popMark());
        case Op::EmptyDict: return m_builder.pushDict(0);
        case Op::Dict: return m_builder.pushDict(popMarkOfPairs());
        case Op::Append: return m_builder.append(1);
        case Op::Appends:
        case Op::AddItems: return m_builder.append(m_builder.popMark());
        case Op::SetItem: return m_builder.setItems(2);
        case Op::SetItems: return m_builder.setItems(popMarkOfPairs());
        default: return false;
        }
    }

    bool buildsInstance(Op op)
    {
        switch (op) {
        case Op::Global: return pushGlobalOfLines();
        case Op::StackGlobal: {
            const std::string_view name = m_builder.popText();
            return pushGlobal(m_builder.popText(), name);
        }
        case Op::Ext1: return pushExtension(m_input.number<uint8_t>());
        case Op::Ext2: return pushExtension(m_input.number<uint16_t>());
        case Op::Ext4: return pushExtension(m_input.number<int32_t>());
        case Op::Reduce: return callWithTop(false);
        case Op::NewObj: return callWithTop(true);
        case Op::NewObjEx: m_builder.drop(1); return callWithTop(true);
        case Op::Inst: {
            pushGlobalOfLines();
            const auto& type = m_builder.pop();
            m_builder.pushItems(Kind::Tuple, m_builder.popMark());
            return m_builder.pushCall(type, m_builder.pop(), false);
        }
        case Op::Obj: return m_builder.pushItems(Kind::Tuple, m_builder.popMark() - 1) && callWithTop(false);
        case Op::Build: return m_builder.setState(m_builder.pop());
        case Op::PersId:
            return m_builder.pushText(Kind::String, m_input.line()) && m_builder.pushPersistent(m_builder.pop());
        case Op::BinPersId: return m_builder.pushPersistent(m_builder.pop());
        default: return false;
        }
    }

    bool keepsBooks(Op op)
    {
        switch (op) {
        case Op::Proto:
            if (const int protocol = m_input.number<uint8_t>(); protocol > 5) {
                m_builder.fail(fmt::format("the unknown protocol {}", protocol));
            }
            break;
        case Op::Frame: m_input.take(8); break;
        case Op::Mark: m_builder.pushMark(); break;
        // With nothing above the mark, POP removes the mark: protocol 0 does that for a tuple in a cycle.
        case Op::Pop: m_builder.drop(m_builder.isAtMark() ? m_builder.popMark() : 1); break;
        case Op::PopMark: m_builder.drop(m_builder.popMark()); break;
        case Op::Dup: m_builder.pushAgain(m_builder.top()); break;
        case Op::Put: m_builder.remember(decimalLiteral(m_input.line()).integer); break;
        case Op::BinPut: m_builder.remember(m_input.number<uint8_t>()); break;
        case Op::LongBinPut: m_builder.remember(m_input.number<uint32_t>()); break;
        case Op::Memoize: m_builder.remember(m_builder.remembered()); break;
        case Op::Get: m_builder.recall(decimalLiteral(m_input.line()).integer); break;
        case Op::BinGet: m_builder.recall(m_input.number<uint8_t>()); break;
        case Op::LongBinGet: m_builder.recall(m_input.number<uint32_t>()); break;
        case Op::ReadOnlyBuffer: break;
        case Op::NextBuffer: m_builder.fail("a reference to a buffer that was kept outside the file");
        default: return false;
        }
        return true;
    }

    size_t popMarkOfPairs()
    {
        const size_t count = m_builder.popMark();
        if (count % 2 != 0) {
            m_builder.fail("a dict key with no value");
        }
        return count;
    }

    bool callWithTop(bool isNew)
    {
        const auto& args = m_builder.pop();
        return m_builder.pushCall(m_builder.pop(), args, isNew);
    }

    bool pushGlobalOfLines()
    {
        const std::string module = m_input.line();
        return pushGlobal(module, m_input.line());
    }

    bool pushGlobal(std::string_view module, std::string_view name)
    {
        constexpr size_t longest = 1000;
        module = module == "__builtin__" ? "builtins" : module == "copy_reg" ? "copyreg" : module;
        return m_builder.pushText(Kind::Global,
                                  fmt::format("{}.{}", module.substr(0, longest), name.substr(0, longest)));
    }

    bool pushExtension(int code) { return m_builder.pushText(Kind::Global, fmt::format("extension.{}", code)); }

    bool pushRaw(Kind kind, int64_t length)
    {
        if constexpr (keepsPlaces) {
            return m_builder.pushPlaced(kind, length);
        }
        if (length > maxKeptBytes) {
            m_input.skip(length);
            return m_builder.push({.kind = kind, .integer = length});
        }
        return m_builder.pushText(kind, m_input.take(length));
    }

    bool pushPython2String(int64_t length)
    {
        if constexpr (keepsPlaces) {
            return m_builder.pushPlacedPython2String(length);
        }
        return length > maxKeptBytes ? pushRaw(Kind::Bytes, length)
                                     : m_builder.push(python2String(std::string(m_input.take(length))));
    }

    Input& m_input;
    Builder m_builder;
};

} // namespace ckptscope::pickle
