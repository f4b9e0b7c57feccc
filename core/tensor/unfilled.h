#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace ckptscope {

/// Room for elements that are about to be written. A vector would clear it first, which takes as long as many a kernel.
template <typename Element>
class Unfilled {
public:
    explicit Unfilled(size_t count) : m_elements(new Element[count]), m_count(count) {}

    Element* data() const { return m_elements.get(); }
    std::byte* bytes() const { return reinterpret_cast<std::byte*>(data()); }
    std::span<Element> all() const { return {data(), m_count}; }

private:
    std::unique_ptr<Element[]> m_elements; // NOLINT(modernize-avoid-c-arrays)
    size_t m_count;
};

} // namespace ckptscope
