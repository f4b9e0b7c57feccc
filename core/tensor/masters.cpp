#include "core/tensor/masters.h"

#include "core/io/error.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ckptscope {
namespace {

constexpr int64_t runLength = 64;

class Master : public Recipe {
public:
    Master(const Tensor& master, Tensor copy)
        : Recipe(master->dtype(), master->shape(), {master}), m_master(master), m_copy(std::move(copy))
    {
    }

    void readBox(const Box& box, std::byte* out) const override { m_master->readBox(box, out); }

    void trace(Provenance& provenance) const override
    {
        m_master->trace(provenance);
        provenance.notes.insert("master weights");
        provenance.masters.push_back({m_master, m_copy});
    }

private:
    Tensor m_master;
    Tensor m_copy;
};

/// Up or down, because some trainers round stochastically.
bool roundsTo(float master, float copy, DType type)
{
    if (!std::isfinite(master) || !std::isfinite(copy)) {
        const float largest = type == DType::F16 ? 65504.0F : 0x1.FEp127F;
        return std::isnan(master) ? std::isnan(copy)
                                  : std::isinf(copy) && std::abs(master) > largest && (master < 0) == (copy < 0);
    }
    const int precision = type == DType::BF16 ? 7 : type == DType::F16 ? 10 : 23;
    const int exponent = std::max(std::ilogb(master), type == DType::F16 ? -14 : -126);
    return std::abs(double{master} - double{copy}) < std::ldexp(1.0, exponent - precision);
}

} // namespace

Tensor asMaster(const Tensor& master, const Tensor& copy)
{
    if (!isFloat(master->dtype()) || (copy && copy->shape() != master->shape())) {
        throw damaged({},
                      fmt::format("a master weight of shape {} does not fit its weight", shapeText(master->shape())));
    }
    const bool canCheck =
        copy && copy->presence() == Presence::Stored && isFloat(copy->dtype()) && !isFloat8(copy->dtype());
    return std::make_shared<Master>(master, canCheck ? copy : nullptr);
}

Origin originOf(const Recipe& tensor)
{
    if (isFloat(tensor.dtype()) && sizeOf(tensor.dtype()) < 4) {
        return Origin::Widened;
    }
    return provenanceOf(tensor).masters.empty() ? Origin::Stored : Origin::Master;
}

std::string_view originName(Origin origin)
{
    return origin == Origin::Master ? "master" : origin == Origin::Widened ? "widened" : "stored";
}

std::vector<float> sampleOf(const Recipe& tensor, int64_t places, DType dtype)
{
    const bool whole = tensor.count() <= places * runLength;
    const int64_t length = whole ? tensor.count() : runLength;
    SlabConverter converter;
    std::vector<float> sample;
    for (int64_t place = 0; place < (whole ? 1 : places) && length > 0; ++place) {
        const int64_t first = (tensor.count() - length) * place / std::max<int64_t>(places - 1, 1);
        const auto bytes = converter.read(tensor, first, length, dtype).bytes;
        sample.resize(sample.size() + length);
        kernels::toFloat32(*infoOf(dtype).floatType, bytes.data(),
                           reinterpret_cast<std::byte*>(&sample[sample.size() - length]), length);
    }
    return sample;
}

std::optional<Disagreement> findDisagreement(const Recipe& master, const Recipe& copy)
{
    // Enough places to reach into the share of every rank.
    const int64_t places = std::clamp<int64_t>(2 * provenanceOf(master).pieces + 1, 16, 4096);
    const std::vector<float> masters = sampleOf(master, places);
    const std::vector<float> copies = sampleOf(copy, places);
    for (size_t i = 0; i < masters.size(); ++i) {
        if (!roundsTo(masters[i], copies[i], copy.dtype())) {
            return Disagreement{masters[i], copies[i]};
        }
    }
    return std::nullopt;
}

} // namespace ckptscope
