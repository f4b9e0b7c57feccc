#pragma once

#include "core/tensor/recipe.h"

#include <optional>

/// Mixed-precision training keeps each weight twice: an fp32 master, and the 16-bit copy that the model computes with.
namespace ckptscope {

/// Reads as `master`, and remembers `copy` (which may be null) so that an export can check one against the other.
Tensor asMaster(const Tensor& master, const Tensor& copy);

enum class Origin {
    Stored, ///< the file has the values at full precision, or they are not floats
    Master,
    Widened, ///< the file has only a narrower float, which an fp32 export widens
};
Origin originOf(const Recipe& tensor);
/// "stored", "master" or "widened".
std::string_view originName(Origin origin);

/// Runs of elements from evenly spaced places of a floating tensor, as `dtype` rounds them.
std::vector<float> sampleOf(const Recipe& tensor, int64_t places, DType dtype = DType::F32);

struct Disagreement {
    float master = 0;
    float copy = 0;
};
/// Elements where the copy is not the master rounded up or down.
struct Disagreements {
    int64_t count = 0;
    int64_t firstPlace = 0;
    Disagreement first{};

    Disagreements& operator+=(const Disagreements& other);
};
/// Of equally many floating values.
Disagreements disagreementsIn(DType masterType, std::span<const std::byte> masters, DType copyType,
                              std::span<const std::byte> copies);

/// The 16-bit copy of a tensor that asMaster returned, or null.
Tensor copyOfMaster(const Recipe& tensor);

/// A sampled element where the copy is not the master rounded up or down.
std::optional<Disagreement> findDisagreement(const Recipe& master, const Recipe& copy);
/// Tells a plan what that would read.
void expectComparison(const Recipe& master, const Recipe& copy, ReadPlan& plan);

} // namespace ckptscope
