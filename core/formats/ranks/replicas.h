#pragma once

#include "core/tensor/pieces.h"

/// Tensors that several ranks saved. One stands for all only if they are compared and found alike.
namespace ckptscope {

/// How far replicas may differ, as a share of their values. Parts of a fresh norm are all near 1, so only what is known
/// to be replicated may drift.
enum class Likeness : uint8_t { Exact, LastBits, Drifting };

/// The same bytes, with the CRC that their archive records. Equal CRCs prove replicas alike without a read.
SourcePtr withRecordedCrc(SourcePtr bytes, uint32_t crc);

/// The first copy, or an unreadable tensor with the reason `whyNot` if another is seen to differ. Only a few copies are
/// sampled now, so what is not proven yet is compared when it is read, and that read throws.
Tensor oneOfReplicas(const std::vector<Tensor>& copies, Likeness likeness, const std::string& whyNot);
/// Whether that result is unreadable because the copies differ, and not because one has no values.
bool areSeenToDiffer(const std::vector<Tensor>& copies, const Recipe& one);
/// As oneOfReplicas, but nothing is read now.
Tensor comparedOnReading(const std::vector<Tensor>& copies, Likeness likeness, const std::string& whyNot);

/// Going by a sample, of two tensors that have values.
bool looksAlike(const Recipe& first, const Recipe& second, Likeness likeness);
/// Going by a sample. Such pieces prove nothing by being alike: so are the parts of a bias of zeros.
bool looksConstant(const Recipe& tensor);

/// Whether ranks are expected to keep their own values under this key, of which the first rank's count: BatchNorm's
/// statistics, and the state of random generators.
bool isKeptPerRank(std::string_view key);

} // namespace ckptscope
