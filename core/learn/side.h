#pragma once

#include "core/tensor/checkpoint.h"
#include "core/values/numbers.h"

#include <array>
#include <unordered_map>

namespace ckptscope::learn {

/// The tensors of one half of an example, with single values to be had cheaply.
class Side {
public:
    /// It leaves out those that have no values, and puts the rest in the order of their names and numbers.
    explicit Side(std::vector<NamedTensor> tensors);

    size_t size() const { return m_tensors.size(); }
    const NamedTensor& named(size_t tensor) const { return m_tensors[tensor]; }
    const std::string& key(size_t tensor) const { return m_tensors[tensor].key; }
    const Recipe& tensor(size_t tensor) const { return *m_tensors[tensor].tensor; }
    const Shape& shape(size_t tensor) const { return m_tensors[tensor].tensor->shape(); }
    std::optional<size_t> find(const std::string& key) const;

    /// Of the flattened tensor.
    double at(size_t tensor, int64_t place);
    /// From far away, these are all asked for at once.
    std::vector<double> at(size_t tensor, const std::vector<int64_t>& places);
    bool isFar() const { return m_isFar; }
    /// Going by a sample.
    bool isUniform(size_t tensor);

    /// The tensors that differ from this one only in their layer numbers, and itself.
    const std::vector<size_t>& familyOf(size_t tensor) const { return m_families[m_familyOf[tensor]]; }
    size_t familyId(size_t tensor) const { return m_familyOf[tensor]; }
    /// Whether one of the numbers in the family's keys takes this many values.
    bool counts(size_t tensor, int64_t length) const { return m_extents[m_familyOf[tensor]].contains(length); }
    /// The tensors of its module, such as a weight and its bias, and itself.
    const std::vector<size_t>& moduleOf(size_t tensor) const { return m_modules[m_moduleOf[tensor]]; }
    /// "weight" for a kernel; the end of its key if that is no usual part of a module.
    std::string_view roleOf(size_t tensor) const;

private:
    static constexpr int64_t blockLength = 16;
    using Block = std::array<double, blockLength>;

    Block readBlock(size_t tensor, int64_t first, Numbers& numbers) const;
    const Block& keep(size_t tensor, int64_t first, const Block& block);

    std::vector<NamedTensor> m_tensors;
    bool m_isFar = false;
    std::unordered_map<std::string, size_t> m_byKey;
    std::vector<std::vector<size_t>> m_families;
    std::vector<size_t> m_familyOf;
    std::vector<std::set<int64_t>> m_extents;
    std::vector<std::vector<size_t>> m_modules;
    std::vector<size_t> m_moduleOf;
    std::vector<std::unordered_map<int64_t, Block>> m_blocks;
    size_t m_cached = 0;
    Numbers m_numbers;
};

/// The nth of a sequence of places that spreads evenly over the length, and starts with 0.
int64_t scattered(int64_t nth, int64_t length);

} // namespace ckptscope::learn
