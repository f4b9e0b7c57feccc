#include "core/formats/ranks/replicas.h"

#include "core/formats/ranks/state_dict.h"
#include "core/io/lazy.h"
#include "core/tensor/masters.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

namespace ckptscope {
namespace {

constexpr int64_t sampledRuns = 4;
constexpr int64_t sampledRunLength = 256;
constexpr size_t sampledCopies = 3;

class SourceWithCrc : public ByteSource {
public:
    SourceWithCrc(SourcePtr bytes, uint32_t crc) : m_bytes(std::move(bytes)), m_crc(crc) {}

    const std::string& name() const override { return m_bytes->name(); }
    std::string_view memberName() const override { return m_bytes->memberName(); }
    int64_t size() const override { return m_bytes->size(); }
    void expect(int64_t offset, int64_t length, ReadPlan& plan) const override
    {
        m_bytes->expect(offset, length, plan);
    }
    uint32_t crc() const { return m_crc; }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override { m_bytes->read(offset, out); }

    SourcePtr m_bytes;
    uint32_t m_crc;
};

/// Of a tensor that is all of one storage, and else 0, which is also what torch writes when it computes no CRCs.
uint32_t recordedCrcOf(const Recipe& tensor)
{
    uint32_t crc = 0;
    Provenance provenance;
    provenance.visitSource = [&](const ByteSource& source) {
        const auto* storage = dynamic_cast<const SourceWithCrc*>(&source);
        crc = storage && storage->size() == tensor.byteSize() ? storage->crc() : 0;
    };
    tensor.trace(provenance);
    return provenance.pieces == 1 && !tensor.isTransposed() ? crc : 0;
}

struct Tolerance {
    float share = 0;
    /// Of a typical element, so that those near zero may differ as much as the others.
    float scale = 0;

    bool admits(float a, float b) const
    {
        return a == b || (std::isnan(a) && std::isnan(b)) ||
               (std::isfinite(a - b) && std::abs(a - b) <= share * std::max({std::abs(a), std::abs(b), scale}));
    }
};

Tolerance toleranceFor(const Recipe& tensor, Likeness likeness)
{
    if (likeness == Likeness::Exact || !isFloat(tensor.dtype())) {
        return {};
    }
    Tolerance tolerance{.share = likeness == Likeness::Drifting ? 1.0F / 128 : 1e-6F};
    const std::vector<float> sample = sampleOf(tensor, sampledRuns);
    for (const float value : sample) {
        tolerance.scale += std::isfinite(value) ? std::abs(value) / static_cast<float>(sample.size()) : 0;
    }
    return tolerance;
}

std::vector<float> widenedBytes(DType dtype, std::span<const std::byte> bytes)
{
    std::vector<float> values(bytes.size() / sizeOf(dtype));
    kernels::toFloat32(*infoOf(dtype).floatType, bytes.data(), reinterpret_cast<std::byte*>(values.data()),
                       std::ssize(values));
    return values;
}

bool areAlike(DType firstType, std::span<const std::byte> first, DType secondType, std::span<const std::byte> second,
              Tolerance tolerance)
{
    if (firstType == secondType && std::ranges::equal(first, second)) {
        return true;
    }
    return tolerance.share > 0 && std::ranges::equal(widenedBytes(firstType, first), widenedBytes(secondType, second),
                                                     [tolerance](float a, float b) { return tolerance.admits(a, b); });
}

/// A master may be the replica of a 16-bit weight, where only one rank's masters were identified.
bool areComparable(const Recipe& first, const Recipe& second, Likeness likeness)
{
    return first.shape() == second.shape() &&
           (first.dtype() == second.dtype() ||
            (likeness == Likeness::Drifting && isFloat(first.dtype()) && isFloat(second.dtype())));
}

bool isSampledWhole(const Recipe& tensor)
{
    return tensor.count() <= sampledRuns * sampledRunLength;
}

std::vector<std::byte> sampledBytes(const Recipe& tensor)
{
    const int64_t runs = isSampledWhole(tensor) ? 1 : sampledRuns;
    const int64_t length = runs == 1 ? tensor.count() : sampledRunLength;
    const int64_t runBytes = length * sizeOf(tensor.dtype());
    std::vector<std::byte> bytes(runs * runBytes);
    for (int64_t run = 0; run < runs && length > 0; ++run) {
        readSlab(tensor, (tensor.count() - length) * run / (sampledRuns - 1), length, &bytes[run * runBytes]);
    }
    return bytes;
}

class ComparedReplicas : public Recipe {
public:
    ComparedReplicas(const Tensor& first, std::vector<Tensor> others, Likeness likeness, std::string whyNot)
        : Recipe(first->dtype(), first->shape(), {first}),
          m_others(std::move(others)),
          m_tolerance([first, likeness] { return toleranceFor(*first, likeness); }),
          m_whyNot(std::move(whyNot))
    {
    }

    void readBox(const Box& box, std::byte* out) const override
    {
        input().readBox(box, out);
        const int64_t elements = elementCount(box.size);
        const std::span<const std::byte> own(out, elements * sizeOf(dtype()));
        std::vector<std::byte> theirs;
        for (const Tensor& other : m_others) {
            theirs.resize(elements * sizeOf(other->dtype()));
            other->readBox(box, theirs.data());
            if (!areAlike(dtype(), own, other->dtype(), theirs, m_tolerance.get())) {
                const std::set<std::string> files = provenanceOf(*other).files;
                throw Error(ErrorKind::Refused, listSome(std::vector(files.begin(), files.end()), 2),
                            fmt::format("a tensor of shape {} cannot be read: {}", shapeText(shape()), m_whyNot),
                            Remedy::CheckHealth);
            }
        }
    }

    void expectBox(const Box& box, ReadPlan& plan) const override
    {
        input().expectBox(box, plan);
        std::ranges::for_each(m_others, [&](const Tensor& other) { other->expectBox(box, plan); });
    }

private:
    std::vector<Tensor> m_others;
    Lazy<Tolerance> m_tolerance;
    std::string m_whyNot;
};

/// What stands for the copies if their values need not be looked at, and else null.
Tensor settledUnread(const std::vector<Tensor>& copies, Likeness likeness, const std::string& whyNot)
{
    const Tensor& first = copies.front();
    for (const Tensor& copy : copies) {
        if (copy->presence() != Presence::Stored) {
            return copy;
        }
        if (!areComparable(*first, *copy, likeness)) {
            return unreadableLike(*first, whyNot);
        }
    }
    return copies.size() == 1 || first->count() == 0 ? first : nullptr;
}

} // namespace

SourcePtr withRecordedCrc(SourcePtr bytes, uint32_t crc)
{
    return std::make_shared<SourceWithCrc>(std::move(bytes), crc);
}

Tensor oneOfReplicas(const std::vector<Tensor>& copies, Likeness likeness, const std::string& whyNot)
{
    if (Tensor settled = settledUnread(copies, likeness, whyNot)) {
        return settled;
    }
    const Tensor& first = copies.front();
    const uint32_t crc = recordedCrcOf(*first);
    std::vector<Tensor> unproven;
    for (const Tensor& copy : std::span(copies).subspan(1)) {
        const uint32_t otherCrc = crc == 0 || copy->dtype() != first->dtype() ? 0 : recordedCrcOf(*copy);
        if (otherCrc != 0 && otherCrc != crc && likeness == Likeness::Exact) {
            return unreadableLike(*first, whyNot);
        }
        if (otherCrc == 0 || otherCrc != crc) {
            unproven.push_back(copy);
        }
    }
    const size_t sampled = std::min(unproven.size(), sampledCopies);
    for (size_t i = 0; i < sampled; ++i) {
        if (!looksAlike(*first, *unproven[(unproven.size() - 1) * i / std::max<size_t>(sampled - 1, 1)], likeness)) {
            return unreadableLike(*first, whyNot);
        }
    }
    const bool isProven = unproven.empty() || (sampled == unproven.size() && isSampledWhole(*first));
    return isProven ? first : std::make_shared<ComparedReplicas>(first, std::move(unproven), likeness, whyNot);
}

bool areSeenToDiffer(const std::vector<Tensor>& copies, const Recipe& one)
{
    return one.presence() != Presence::Stored &&
           std::ranges::none_of(copies, [&one](const Tensor& copy) { return copy.get() == &one; });
}

Tensor comparedOnReading(const std::vector<Tensor>& copies, Likeness likeness, const std::string& whyNot)
{
    const Tensor settled = settledUnread(copies, likeness, whyNot);
    return settled ? settled
                   : std::make_shared<ComparedReplicas>(copies.front(), std::vector(copies.begin() + 1, copies.end()),
                                                        likeness, whyNot);
}

bool looksAlike(const Recipe& first, const Recipe& second, Likeness likeness)
{
    return areComparable(first, second, likeness) && areAlike(first.dtype(), sampledBytes(first), second.dtype(),
                                                              sampledBytes(second), toleranceFor(first, likeness));
}

bool looksConstant(const Recipe& tensor)
{
    const std::vector<std::byte> bytes = sampledBytes(tensor);
    return bytes.empty() || std::equal(bytes.begin() + sizeOf(tensor.dtype()), bytes.end(), bytes.begin());
}

bool isKeptPerRank(std::string_view key)
{
    static const RE2 pattern(R"((^|\.)(running_mean|running_var|num_batches_tracked)$|(^|[._])rng([._]|$))");
    return RE2::PartialMatch({key.data(), key.size()}, pattern);
}

} // namespace ckptscope
