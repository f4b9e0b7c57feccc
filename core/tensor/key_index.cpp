#include "core/tensor/key_index.h"

#include "core/io/parallel.h"

#include <bit>

namespace ckptscope {
namespace {

uint32_t hashOfKey(std::string_view key)
{
    return static_cast<uint32_t>(std::hash<std::string_view>()(key));
}

} // namespace

KeyIndex::KeyIndex(const std::vector<NamedTensor>& weights)
    : m_weights(weights), m_slots(std::bit_ceil(2 * weights.size() + 1))
{
    std::vector<uint32_t> hashes(weights.size());
    parallelForMany(weights.size(), [&](size_t index) { hashes[index] = hashOfKey(weights[index].key); });
    for (size_t index = 0; index < weights.size(); ++index) {
        if (Slot& slot = m_slots[slotOf(weights[index].key, hashes[index])]; slot.number == 0) {
            slot = {hashes[index], static_cast<uint32_t>(index + 1)};
        } else {
            m_repeats.emplace_back(index, slot.number - 1);
        }
    }
}

size_t KeyIndex::slotOf(std::string_view key, uint32_t hash) const
{
    const size_t mask = m_slots.size() - 1;
    size_t place = hash & mask;
    while (m_slots[place].number != 0 &&
           (m_slots[place].hash != hash || m_weights[m_slots[place].number - 1].key != key)) {
        place = (place + 1) & mask;
    }
    return place;
}

std::optional<size_t> KeyIndex::find(std::string_view key) const
{
    const uint32_t number = m_slots[slotOf(key, hashOfKey(key))].number;
    return number == 0 ? std::nullopt : std::optional<size_t>(number - 1);
}

} // namespace ckptscope
