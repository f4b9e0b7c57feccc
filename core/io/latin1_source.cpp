#include "core/io/latin1_source.h"

#include "core/io/error.h"
#include "core/io/lazy.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace ckptscope {
namespace {

class Latin1Source : public ByteSource {
public:
    Latin1Source(SourcePtr text, std::optional<int64_t> size) : m_text(std::move(text)), m_size(size) {}

    const std::string& name() const override { return m_text->name(); }
    int64_t size() const override { return m_size ? *m_size : m_starts.get().back(); }

private:
    static constexpr int64_t blockBytes = int64_t{1} << 18;

    /// The characters that begin in one block of the text.
    std::string decoded(int64_t block) const
    {
        const int64_t start = block * blockBytes;
        const std::string text = m_text->readString(start, std::min(blockBytes + 1, m_text->size() - start));
        const auto isSecondByte = [&text](int64_t at) { return (text.c_str()[at] & 0xC0) == 0x80; };
        std::string bytes;
        for (int64_t at = block > 0 && isSecondByte(0) ? 1 : 0; at < std::min(blockBytes, std::ssize(text)); ++at) {
            const auto lead = static_cast<uint8_t>(text[at]);
            if (lead >= 0x80 && ((lead & 0xFE) != 0xC2 || !isSecondByte(at + 1))) {
                throw damaged(name(), "the text that stands for an array's bytes has a wrong character");
            }
            bytes += static_cast<char>(lead < 0x80 ? lead : (lead << 6) | (text[++at] & 0x3F));
        }
        return bytes;
    }

    std::vector<int64_t> countedStarts() const
    {
        std::vector<int64_t> starts{0};
        for (int64_t block = 0; block * blockBytes < m_text->size(); ++block) {
            starts.push_back(starts.back() + std::ssize(decoded(block)));
        }
        if (m_size && starts.back() != m_size) {
            throw damaged(name(), "an array has another number of bytes than its shape gives");
        }
        return starts;
    }

    void readInBounds(int64_t offset, std::span<std::byte> out) const override
    {
        const std::vector<int64_t>& starts = m_starts.get();
        for (int64_t block = std::ranges::upper_bound(starts, offset) - starts.begin() - 1; !out.empty(); ++block) {
            const std::string bytes = decoded(block);
            if (std::ssize(bytes) != starts[block + 1] - starts[block]) {
                throw damaged(name(), "it has changed while it was read");
            }
            const int64_t count = std::min(std::ssize(out), starts[block + 1] - offset);
            std::memcpy(out.data(), bytes.data() + (offset - starts[block]), count);
            offset += count;
            out = out.subspan(count);
        }
    }

    SourcePtr m_text;
    std::optional<int64_t> m_size;
    /// Of each block among the characters, and then their number.
    Lazy<std::vector<int64_t>> m_starts{[this] { return countedStarts(); }};
};

} // namespace

SourcePtr latin1Source(SourcePtr text, std::optional<int64_t> size)
{
    if (size && (text->size() < *size || text->size() / 2 > *size)) {
        size.reset(); // it cannot be right
    }
    return std::make_shared<Latin1Source>(std::move(text), size);
}

} // namespace ckptscope
