#include "core/tensor/recipe.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/tensor/band.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace ckptscope {
namespace {

Error noValues(const Recipe& tensor)
{
    return {ErrorKind::Refused, {}, "a tensor has no values: " + tensor.reason()};
}

/// Neighbouring tensors mostly have one of a few shapes.
std::shared_ptr<const Shape> sharedShape(Shape shape)
{
    thread_local std::array<std::shared_ptr<const Shape>, 16> recent;
    thread_local size_t oldest = 0;
    const auto found = std::ranges::find_if(recent, [&shape](const auto& each) { return each && *each == shape; });
    if (found != recent.end()) {
        return *found;
    }
    auto made = std::make_shared<Shape>(std::move(shape));
    recent.at(oldest++ % recent.size()) = made;
    return made;
}

class AbsentTensor : public Recipe {
public:
    AbsentTensor(DType dtype, Shape shape, Presence presence, std::string reason)
        : Recipe(dtype, std::move(shape), presence, std::move(reason))
    {
    }

    void readBox(const Box& /*box*/, std::byte* /*out*/) const override { throw noValues(*this); }
};

class ShapelessTensor : public AbsentTensor {
public:
    explicit ShapelessTensor(std::optional<Shape> except)
        : AbsentTensor(DType::Unknown, {}, Presence::NamesOnly, "only its name is known"), m_except(std::move(except))
    {
    }

    bool hasShape() const override { return false; }
    bool admits(const Shape& other) const override { return other != m_except; }

private:
    std::optional<Shape> m_except;
};

} // namespace

Recipe::Recipe(DType dtype, Shape shape, Presence presence, std::string reason)
    : m_dtype(dtype),
      m_nominalDType(dtype),
      m_presence(presence),
      m_shape(sharedShape(std::move(shape))),
      m_count(elementCount(*m_shape)),
      m_making(reason.empty() ? nullptr : std::make_shared<Making>(Making{{}, std::move(reason)}))
{
    if (std::ssize(*m_shape) > limits::dimensions || m_count > limits::tensorElements) {
        throw overLimit({}, "a tensor has more than 64 dimensions or 2^40 elements");
    }
}

Recipe::Recipe(DType dtype, Shape shape, std::vector<Tensor> inputs)
    : Recipe(dtype, std::move(shape), Presence::Stored, {})
{
    std::string reason;
    for (const Tensor& each : inputs) {
        m_steps += each->m_steps;
        if (m_steps > limits::recipeSteps) {
            throw overLimit({},
                            fmt::format("a tensor is made of more than {} operations and pieces", limits::recipeSteps));
        }
        m_isTransposed = m_isTransposed || each->isTransposed();
        if (each->presence() > m_presence) {
            m_presence = each->presence();
            reason = each->reason();
        }
    }
    const auto sharesTypes = [&](const Tensor& each) {
        return each->dtype() == dtype && each->nominalDType() == inputs[0]->nominalDType();
    };
    if (!inputs.empty() && std::ranges::all_of(inputs, sharesTypes)) {
        m_nominalDType = inputs[0]->nominalDType();
    }
    if (!inputs.empty()) {
        m_making = std::make_shared<Making>(Making{std::move(inputs), std::move(reason)});
    }
}

const Recipe::Making& Recipe::making() const
{
    static const Making none;
    return m_making ? *m_making : none;
}

void Recipe::trace(Provenance& provenance) const
{
    for (const Tensor& each : making().inputs) {
        each->trace(provenance);
    }
}

void Recipe::expectBox(const Box& box, ReadPlan& plan) const
{
    constexpr int64_t mostTableBytes = int64_t{1} << 16;
    for (const Tensor& each : making().inputs) {
        const bool isAlike = each->shape().size() == shape().size();
        Box part = Box::whole(each->shape());
        for (size_t dim = 0; isAlike && dim < shape().size(); ++dim) {
            const double ratio = static_cast<double>(part.size[dim]) / static_cast<double>(shape()[dim]);
            const auto end =
                static_cast<int64_t>(std::ceil(ratio * static_cast<double>(box.start[dim] + box.size[dim])));
            part.start[dim] = static_cast<int64_t>(ratio * static_cast<double>(box.start[dim]));
            part.size[dim] = std::min(end, part.size[dim]) - part.start[dim];
        }
        if ((isAlike || each->byteSize() <= mostTableBytes) && elementCount(part.size) > 0) {
            each->expectBox(part, plan);
        }
    }
}

void expectSlab(const Recipe& tensor, int64_t first, int64_t count, ReadPlan& plan)
{
    if (tensor.presence() != Presence::Stored) {
        return;
    }
    try {
        for (const Box& box : boxesOfRange(tensor.shape(), first, count)) {
            tensor.expectBox(box, plan);
        }
    } catch (const Error&) {
        return; // reading it will say what is wrong
    }
}

void readSlab(const Recipe& tensor, int64_t first, int64_t count, std::byte* out)
{
    if (tensor.presence() != Presence::Stored) {
        throw noValues(tensor);
    }
    if (first < 0 || count < 0 || count > tensor.count() - first) {
        throw std::out_of_range("a slab lies outside its tensor");
    }
    if (Band::serve(tensor, first, count, out)) {
        return;
    }
    for (const Box& box : boxesOfRange(tensor.shape(), first, count)) {
        tensor.readBox(box, out);
        out += elementCount(box.size) * sizeOf(tensor.dtype());
    }
}

int64_t slabLengthOf(const Recipe& tensor, unsigned readers)
{
    constexpr int64_t fitsTheCache = int64_t{1} << 19;
    constexpr int64_t transposedBytes = int64_t{1} << 26;
    // Any of them may be widened to fp32 on the way.
    const int64_t share = transposedBytes / std::max<int64_t>(sizeOf(tensor.dtype()), 4) / std::max(readers, 2U);
    const int64_t most = tensor.isTransposed() ? std::max(share, fitsTheCache) : fitsTheCache;
    int64_t row = 1;
    for (size_t dim = tensor.shape().size(); dim > 0 && tensor.count() > 0 && row * tensor.shape()[dim - 1] <= most;
         --dim) {
        row *= tensor.shape()[dim - 1];
    }
    return most / row * row;
}

Provenance provenanceOf(const Recipe& tensor)
{
    Provenance provenance;
    tensor.trace(provenance);
    return provenance;
}

Tensor absentTensor(DType dtype, Shape shape, Presence presence, std::string reason)
{
    return std::make_shared<AbsentTensor>(dtype, std::move(shape), presence, std::move(reason));
}

Tensor shapelessTensor(std::optional<Shape> except)
{
    return std::make_shared<ShapelessTensor>(std::move(except));
}

} // namespace ckptscope
