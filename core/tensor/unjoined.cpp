#include "core/tensor/unjoined.h"

#include "core/io/error.h"

#include <algorithm>

namespace ckptscope {

UnjoinedTensor::UnjoinedTensor(Kind kind, std::vector<Tensor> parts, std::string reason)
    : Recipe(parts[0]->dtype(), parts[0]->shape(), Presence::Unreadable, std::move(reason)),
      m_kind(kind),
      m_parts(std::move(parts))
{
}

std::span<const Tensor> UnjoinedTensor::partsOf(const Recipe& tensor, Kind kind)
{
    const auto* unjoined =
        tensor.presence() == Presence::Unreadable ? dynamic_cast<const UnjoinedTensor*>(&tensor) : nullptr;
    return unjoined && unjoined->m_kind == kind ? unjoined->m_parts : std::span<const Tensor>();
}

void UnjoinedTensor::readBox(const Box& /*box*/, std::byte* /*out*/) const
{
    throw Error(ErrorKind::Refused, {}, reason());
}

bool namesFlatParameter(std::string_view key)
{
    return key.ends_with("flat_param");
}

Tensor flatParameter(const Tensor& merged)
{
    const std::string reason =
        "FSDP's local state dict flattens many parameters into one and saves neither their names nor their shapes; ";
    if (merged->presence() != Presence::Stored) {
        return absentTensor(merged->dtype(), merged->shape(), Presence::Unreadable, reason + merged->reason());
    }
    return std::make_shared<UnjoinedTensor>(UnjoinedTensor::Kind::Flattened, std::vector{merged},
                                            reason + "with a model, an unflatten rule takes them from it");
}

Tensor unjoinedSlices(std::vector<Tensor> slices, const std::string& reason)
{
    const Tensor first = slices[0];
    const bool areAlike = std::ranges::all_of(slices, [&first](const Tensor& slice) {
        return slice && slice->presence() == Presence::Stored && slice->dtype() == first->dtype() &&
               slice->shape().size() == first->shape().size();
    });
    return areAlike && slices.size() > 1
               ? std::make_shared<UnjoinedTensor>(
                     UnjoinedTensor::Kind::Slices, std::move(slices),
                     reason +
                         "; with a model, a join-slices rule goes by its shapes, and needs ratios for a fused tensor")
               : absentTensor(first->dtype(), first->shape(), Presence::Unreadable, reason);
}

} // namespace ckptscope
