#include "core/tensor/recipe.h"

#include "core/io/error.h"

#include <algorithm>

namespace ckptscope {
namespace {

constexpr size_t maxDimensions = 64;
/// Far above any real tensor, and low enough that sums of sizes cannot overflow.
constexpr int64_t maxElements = int64_t{1} << 40;

Error noValues(const Recipe& tensor)
{
    return {ErrorKind::Refused, {}, "a tensor has no values: " + tensor.reason()};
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
      m_shape(std::move(shape)),
      m_count(elementCount(m_shape)),
      m_reason(std::move(reason))
{
    if (m_shape.size() > maxDimensions || m_count > maxElements) {
        throw overLimit({}, "a tensor has more than 64 dimensions or 2^40 elements");
    }
}

Recipe::Recipe(DType dtype, Shape shape, std::vector<Tensor> inputs)
    : Recipe(dtype, std::move(shape), Presence::Stored, {})
{
    for (const Tensor& each : inputs) {
        if (each->presence() > m_presence) {
            m_presence = each->presence();
            m_reason = each->reason();
        }
    }
    const auto sharesTypes = [&](const Tensor& each) {
        return each->dtype() == dtype && each->nominalDType() == inputs[0]->nominalDType();
    };
    if (!inputs.empty() && std::ranges::all_of(inputs, sharesTypes)) {
        m_nominalDType = inputs[0]->nominalDType();
    }
    m_inputs = std::move(inputs);
}

void Recipe::trace(Provenance& provenance) const
{
    for (const Tensor& each : m_inputs) {
        each->trace(provenance);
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
    for (const Box& box : boxesOfRange(tensor.shape(), first, count)) {
        tensor.readBox(box, out);
        out += elementCount(box.size) * sizeOf(tensor.dtype());
    }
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
