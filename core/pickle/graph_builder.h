#pragma once

#include "core/pickle/machine.h"
#include "core/pickle/stack.h"

#include <array>

namespace ckptscope::pickle {

/// Makes an Object of each value that the Machine finds.
class GraphBuilder : public Stack {
public:
    using Stack::Stack;

    bool pushNone() { return pushShared(m_none, {}); }
    bool pushBool(bool value) { return pushShared(value ? m_true : m_false, {.kind = Kind::Bool, .integer = value}); }
    bool pushText(Kind kind, std::string_view text) { return push({.kind = kind, .text = std::string(text)}); }
    bool pushItems(Kind kind, size_t count) { return push({.kind = kind, .items = popItems(count)}); }
    std::string_view popText() { return pop().text; }
    void drop(size_t count) { popItems(count); }

    bool pushInteger(int64_t number)
    {
        return number >= 0 && number < std::ssize(m_smallIntegers)
                   ? pushShared(m_smallIntegers[number], {.kind = Kind::Int, .integer = number})
                   : push({.kind = Kind::Int, .integer = number});
    }

    bool pushDict(size_t count)
    {
        const auto items = popItems(count);
        return push({.kind = Kind::Dict}) && addEntries(items);
    }

    bool setItems(size_t count) { return addEntries(popItems(count)); }

    bool append(size_t count)
    {
        const auto items = popItems(count);
        spend(items.size() * sizeof(void*));
        container().items.insert(top().items.end(), items.begin(), items.end());
        return true;
    }

    bool setState(const Object& state)
    {
        container().state = &state;
        return true;
    }

    bool pushCall(const Object& callee, const Object& args, bool isNew)
    {
        const std::string_view name = callee.is(Kind::Global) ? callee.fullName() : "";
        if (isDictClass(name)) {
            return pushDictFrom(args.item(0));
        }
        if (name == "collections.defaultdict") {
            return push({.kind = Kind::Dict});
        }
        if (name == "builtins.set" || name == "builtins.frozenset") {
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

private:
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

    bool addEntries(const std::vector<const Object*>& items)
    {
        spend(items.size() * sizeof(void*));
        for (size_t i = 0; i < items.size(); i += 2) {
            container().entries.push_back({items[i], items[i + 1]});
        }
        return true;
    }

    Object* m_none = nullptr;
    Object* m_true = nullptr;
    Object* m_false = nullptr;
    std::array<Object*, 256> m_smallIntegers{};
};

} // namespace ckptscope::pickle
