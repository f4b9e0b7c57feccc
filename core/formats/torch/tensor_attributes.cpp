#include "core/formats/torch/tensor_attributes.h"

#include "core/formats/ranks/state_dict.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace {

/// An attribute may lead to the whole model and back, so only what is near is searched.
bool leadsToStorage(const pickle::Object& start)
{
    constexpr size_t mostObjects = 256;
    std::vector<const pickle::Object*> found{&start};
    const auto add = [&found](const pickle::Object* object) {
        if (object && object->kind > pickle::Kind::Bytes && found.size() < mostObjects) {
            found.push_back(object);
        }
    };
    for (size_t next = 0; next < found.size(); ++next) { // NOLINT(modernize-loop-convert): it grows meanwhile
        const pickle::Object& object = *found[next];
        if (object.is(pickle::Kind::Persistent) && parseStorageRef(object)) {
            return true;
        }
        add(object.args);
        add(object.state);
        for (size_t i = 0; i < mostObjects && i < std::max(object.items.size(), object.entries.size()); ++i) {
            add(i < object.items.size() ? object.items[i] : object.entries[i].value);
        }
    }
    return false;
}

/// PyTorch's own classes compute with their data, whatever a trainer has attached. But every class of parameter is
/// pickled as PyTorch's, so there only the attributes tell.
bool altersValues(std::string_view name, const pickle::Object& value, bool isOwnClass, bool couldBeCodes)
{
    const bool isSet = !value.is(pickle::Kind::None) && !value.is(pickle::Kind::Bool);
    const bool saysSo = contains(name, "quant") || contains(name, "scale");
    if (isOwnClass) {
        return (saysSo && couldBeCodes && isSet) || ((saysSo || couldBeCodes) && leadsToStorage(value));
    }
    return ((saysSo || couldBeCodes) && isSet) || leadsToStorage(value);
}

} // namespace

Tensor unlessEncoded(const Tensor& data, const pickle::Object& maker, const pickle::Object& attributes)
{
    if (data->presence() != Presence::Stored) {
        return data;
    }
    const bool isOwnClass = maker.fullName().starts_with("torch.");
    const bool couldBeCodes = !isComplex(data->dtype()) && (!isFloat(data->dtype()) || isFloat8(data->dtype()));
    const pickle::Object instance{.state = &attributes};
    std::vector<std::string> names;
    for (const auto& [name, value] : instance.attributes()) {
        if (altersValues(name->text, *value, isOwnClass, couldBeCodes)) {
            names.push_back(name->text);
        }
    }
    if (attributes.isSequence() && instance.attributes().empty() &&
        altersValues({}, attributes, isOwnClass, couldBeCodes)) {
        names.emplace_back("a state of its own");
    }
    return names.empty()
               ? data
               : unreadableLike(*data, fmt::format("it is a {} with {}, whose values only its own code can decode",
                                                   isOwnClass ? "tensor" : maker.fullName(), listSome(names, 3)));
}

} // namespace ckptscope
