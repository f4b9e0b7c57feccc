#pragma once

// The files in api/ use these to state what the release declared. A statement that no longer holds fails to compile, to
// link or to run.

#include <concepts>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <typeinfo>
#include <utility>
#include <variant>

inline void require(bool holds, const std::string& what)
{
    if (!holds) {
        throw std::logic_error("no longer true: " + what);
    }
}

/// Makes the linker look for it, however much is optimised.
template <typename Pointer>
void mustLink(Pointer pointer)
{
    [[maybe_unused]] const volatile Pointer kept = pointer;
}

template <typename Signature>
void hasFunction(Signature* function)
{
    mustLink(function);
}

template <typename Signature, typename Class>
void hasMethod(Signature Class::* method)
{
    mustLink(method);
}

template <typename Class, typename... Arguments>
void hasConstructor()
{
    mustLink(+[](Arguments... arguments) { return Class(std::forward<Arguments>(arguments)...); });
}

template <typename... Values>
constexpr bool hasNames(const Values&... /*values*/)
{
    return true;
}

template <typename... Enum>
constexpr bool countsFromZero(Enum... values)
{
    int next = 0;
    return ((static_cast<int>(values) == next++) && ...);
}

/// These keep their indices. A variant may gain alternatives, as long as the visitors in client.cpp still compile.
template <typename Variant, typename... Alternatives>
constexpr bool startsWithAlternatives()
{
    return []<size_t... Index>(std::index_sequence<Index...>) {
        return (std::same_as<std::variant_alternative_t<Index, Variant>, Alternatives> && ...);
    }(std::index_sequence_for<Alternatives...>());
}

/// A positional initialiser still compiles, and still fills these fields: nothing has come before or between them.
template <typename Struct, typename... Fields>
void startsWithFields(Fields Struct::*... fields)
{
    static_assert(requires { Struct{std::declval<Fields>()...}; });
    alignas(Struct) static std::byte room[sizeof(Struct)]; // NOLINT(modernize-avoid-c-arrays)
    const auto* object = reinterpret_cast<const Struct*>(room);
    size_t end = 0;
    const auto comesNext = [&](const void* field, size_t size, size_t alignment) {
        const size_t start = (end + alignment - 1) / alignment * alignment;
        end = start + size;
        return field == room + start;
    };
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some fields are pointers
    require((comesNext(std::addressof(object->*fields), sizeof(Fields), alignof(Fields)) && ...),
            std::string("the order of the fields of ") + typeid(Struct).name());
}
