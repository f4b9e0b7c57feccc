#include "core/tensor/masters.h"

#include "core/io/error.h"
#include "core/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace ckptscope {
namespace {

constexpr int64_t runLength = 64;

class Master : public Recipe {
public:
    Master(const Tensor& master, Tensor copy)
        : Recipe(master->dtype(), master->shape(), {master}), m_master(master), m_copy(std::move(copy))
    {
    }

    const Tensor& copy() const { return m_copy; }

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

template <typename Visit>
void forEachSampledRun(const Recipe& tensor, int64_t places, Visit visit)
{
    const bool whole = tensor.count() <= places * runLength;
    const int64_t length = whole ? tensor.count() : runLength;
    for (int64_t place = 0; place < (whole ? 1 : places) && length > 0; ++place) {
        visit((tensor.count() - length) * place / std::max<int64_t>(places - 1, 1), length);
    }
}

/// Enough to reach into the share of every rank. Each takes a read, so a tensor of middling size gets fewer.
int64_t placesToCompare(const Recipe& master)
{
    constexpr int64_t usual = 16;
    constexpr int64_t elementsForAPlace = int64_t{1} << 16;
    const int64_t least =
        master.count() <= usual * runLength ? usual : std::min(master.count() / elementsForAPlace, usual);
    return std::clamp<int64_t>(2 * provenanceOf(master).pieces + 1, least, 4096);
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
    SlabConverter converter;
    std::vector<float> sample;
    forEachSampledRun(tensor, places, [&](int64_t first, int64_t length) {
        const auto bytes = converter.read(tensor, first, length, dtype).bytes;
        sample.resize(sample.size() + length);
        kernels::toFloat32(*infoOf(dtype).floatType, bytes.data(),
                           reinterpret_cast<std::byte*>(&sample[sample.size() - length]), length);
    });
    return sample;
}

Tensor copyOfMaster(const Recipe& tensor)
{
    const auto* master = dynamic_cast<const Master*>(&tensor);
    return master ? master->copy() : nullptr;
}

Disagreements& Disagreements::operator+=(const Disagreements& other)
{
    if (other.count > 0 && (count == 0 || other.firstPlace < firstPlace)) {
        firstPlace = other.firstPlace;
        first = other.first;
    }
    count += other.count;
    return *this;
}

Disagreements disagreementsIn(DType masterType, std::span<const std::byte> masters, DType copyType,
                              std::span<const std::byte> copies)
{
    constexpr int64_t blockSize = 2048;
    std::array<float, blockSize> master{};
    std::array<float, blockSize> copy{};
    std::array<std::byte, blockSize * sizeof(double)> rounded{};
    const auto bytesOf = [](auto& floats) { return reinterpret_cast<std::byte*>(floats.data()); };
    Disagreements found;
    const int64_t total = std::ssize(masters) / sizeOf(masterType);
    for (int64_t first = 0; first < total; first += blockSize) {
        const int64_t count = std::min(blockSize, total - first);
        const std::byte* stored = &copies[first * sizeOf(copyType)];
        kernels::toFloat32(*infoOf(masterType).floatType, &masters[first * sizeOf(masterType)], bytesOf(master), count);
        kernels::fromFloat32(*infoOf(copyType).floatType, bytesOf(master), rounded.data(), count);
        if (std::memcmp(rounded.data(), stored, count * sizeOf(copyType)) == 0) {
            continue;
        }
        kernels::toFloat32(*infoOf(copyType).floatType, stored, bytesOf(copy), count);
        for (int64_t i = 0; i < count; ++i) {
            if (!roundsTo(master[i], copy[i], copyType)) {
                found += {1, first + i, {master[i], copy[i]}};
            }
        }
    }
    return found;
}

void expectComparison(const Recipe& master, const Recipe& copy, ReadPlan& plan)
{
    for (const Recipe* tensor : {&master, &copy}) {
        forEachSampledRun(*tensor, placesToCompare(master),
                          [&](int64_t first, int64_t length) { expectSlab(*tensor, first, length, plan); });
    }
}

std::optional<Disagreement> findDisagreement(const Recipe& master, const Recipe& copy)
{
    const int64_t places = placesToCompare(master);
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
