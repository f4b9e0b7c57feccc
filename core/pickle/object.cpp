#include "core/pickle/object.h"

#include <algorithm>
#include <array>

namespace ckptscope::pickle {
namespace {

/// A state is a dict, or a pair of a dict (or None) and a dict of slots.
std::array<const Object*, 2> attributeDicts(const Object* state)
{
    if (state && state->is(Kind::Tuple) && state->items.size() == 2 && state->item(1).is(Kind::Dict) &&
        (state->item(0).is(Kind::Dict) || state->item(0).is(Kind::None))) {
        return {state->items[0], state->items[1]};
    }
    return {state && state->is(Kind::Dict) ? state : &none(), &none()};
}

} // namespace

const Object& none()
{
    static const Object object;
    return object;
}

const Object& Object::item(size_t index) const
{
    return index < items.size() ? *items[index] : none();
}

const Object& Object::arg(size_t index) const
{
    return args ? args->item(index) : none();
}

const Object& Object::operator[](std::string_view key) const
{
    const auto found = std::ranges::find_if(
        entries, [key](const Entry& entry) { return entry.key->is(Kind::String) && entry.key->text == key; });
    return found == entries.end() ? none() : *found->value;
}

const Object& Object::attribute(std::string_view name) const
{
    const auto [dict, slots] = attributeDicts(state);
    const Object& found = (*dict)[name];
    return found.is(Kind::None) ? (*slots)[name] : found;
}

std::vector<Entry> Object::attributes() const
{
    std::vector<Entry> all;
    for (const Object* dict : attributeDicts(state)) {
        all.insert(all.end(), dict->entries.begin(), dict->entries.end());
    }
    return all;
}

std::string_view Object::fullName() const
{
    const Object* named = is(Kind::Call) ? callee : this;
    // In a legacy file, a module class's first use is the id ("module", class, source file, source).
    if (named->is(Kind::Persistent) && named->arg(0).text == "module") {
        named = &named->arg(1);
    }
    return named->is(Kind::Global) ? std::string_view(named->text) : std::string_view();
}

std::string_view Object::shortName() const
{
    const std::string_view name = fullName();
    return name.substr(name.rfind('.') + 1);
}

std::optional<std::vector<int64_t>> Object::integers() const
{
    const Object& sequence = is(Kind::Call) && fullName() == "torch.Size" ? arg(0) : *this;
    if (!sequence.isSequence()) {
        return std::nullopt;
    }
    std::vector<int64_t> numbers;
    for (const Object* each : sequence.items) {
        if (!each->is(Kind::Int)) {
            return std::nullopt;
        }
        numbers.push_back(each->integer);
    }
    return numbers;
}

} // namespace ckptscope::pickle
