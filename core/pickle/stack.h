#pragma once

#include "core/io/limits.h"
#include "core/pickle/input.h"
#include "core/pickle/object.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <unordered_map>

namespace ckptscope::pickle {

/// The stack, marks and memo of an unpickler, and the objects that they refer to. It keeps all of them within the
/// limits. Whatever pushes returns true, so that the case of an opcode can end in it.
class Stack {
public:
    explicit Stack(const Input& input) : m_input(input) {}

    /// With the top as its root.
    Graph finish()
    {
        m_graph.root = &pop();
        m_graph.bytes = m_input.position();
        return std::move(m_graph);
    }

    void pushMark() { m_marks.push_back(m_stack.size()); }
    bool isAtMark() const { return !m_marks.empty() && m_marks.back() == m_stack.size(); }
    int64_t remembered() const { return std::ssize(m_memo) + std::ssize(m_strayMemo); }

    void remember(int64_t index)
    {
        if (index >= 0 && index < std::ssize(m_memo)) {
            m_memo[index] = &top();
        } else if (index == std::ssize(m_memo) && m_strayMemo.empty()) {
            m_memo.push_back(&top());
        } else {
            m_strayMemo[index] = &top();
        }
        if (remembered() > limits::values) {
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

    [[noreturn]] void fail(std::string_view what) const
    {
        throw damaged(m_input.name(), fmt::format("its pickle has {} before byte {}", what, m_input.position()));
    }

    bool pushPersistent(const Object& id)
    {
        push({.kind = Kind::Persistent, .args = &id});
        m_graph.persistents.push_back(&top());
        return true;
    }

private:
    void requireItems(size_t count) const
    {
        if (count > m_stack.size() - (m_marks.empty() ? 0 : m_marks.back())) {
            fail("an opcode with too few operands");
        }
    }

    [[noreturn]] void refuse(const std::string& what) const { throw overLimit(m_input.name(), "its pickle " + what); }

    const Input& m_input;
    Graph m_graph;
    std::vector<Object*> m_stack;
    std::vector<size_t> m_marks;
    /// Python numbers its objects from 0 on. Other writers may not.
    std::vector<Object*> m_memo;
    std::unordered_map<int64_t, Object*> m_strayMemo;
    int64_t m_steps = 0;
    int64_t m_bytes = 0;
};

} // namespace ckptscope::pickle
