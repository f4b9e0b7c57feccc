#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckptscope::pickle {

enum class Kind : uint8_t {
    None,
    Bool,
    Int,
    BigInt, ///< beyond 64 bits; `text` is its hexadecimal form
    Float,
    String,
    Bytes,
    Tuple,
    List,
    Set,
    Dict,
    Global,     ///< a class or function; `text` is "module.name"
    Call,       ///< what calling `callee` with `args` would have made
    Persistent, ///< a reference to something outside the pickle; `args` is its id
};

struct Object;

struct Entry {
    const Object* key;
    const Object* value;
};

/// A pickled value as inert data. Objects refer to each other, and cycles occur.
struct Object {
    Kind kind = Kind::None;
    /// A Call made by `__new__`, as for named tuples and plain instances.
    bool isNew = false;
    int64_t integer = 0;
    double real = 0;
    std::string text{};
    /// Of a tuple, list or set, or appended to a Call.
    std::vector<const Object*> items{};
    /// Of a dict, or set on a Call.
    std::vector<Entry> entries{};
    const Object* callee = nullptr;
    const Object* args = nullptr;
    const Object* state = nullptr;

    bool is(Kind other) const { return kind == other; }
    bool isSequence() const { return is(Kind::Tuple) || is(Kind::List); }

    // These give None where there is no such thing, so that lookups can be chained.
    const Object& item(size_t index) const;
    const Object& arg(size_t index) const;
    const Object& operator[](std::string_view key) const;
    /// From the instance's `__dict__` or slots.
    const Object& attribute(std::string_view name) const;

    /// The instance's `__dict__`, then its slots.
    std::vector<Entry> attributes() const;
    /// "module.name" of a Global, or of a Call's callee.
    std::string_view fullName() const;
    /// The last part of the full name, since classes move between modules from release to release.
    std::string_view shortName() const;
    /// A tuple or list of integers, also inside a `torch.Size`.
    std::optional<std::vector<int64_t>> integers() const;
};

const Object& none();

/// Owns the objects of one pickle.
struct Graph {
    Graph() = default;
    Graph(Graph&&) noexcept = default;
    Graph& operator=(Graph&&) noexcept = default;

    std::deque<Object> objects;
    const Object* root = nullptr;
    /// Every Persistent, reachable from the root or not.
    std::vector<const Object*> persistents;
    /// Where the pickle ended.
    int64_t bytes = 0;
};

} // namespace ckptscope::pickle
