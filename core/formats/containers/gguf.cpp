// llama.cpp's files, also where one model is split over several.

#include "core/formats/containers/ggml_tensor.h"
#include "core/formats/format.h"
#include "core/io/checked.h"
#include "core/io/parallel.h"
#include "core/pickle/input.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <bit>
#include <ranges>
#include <unordered_set>

namespace ckptscope {
namespace gguf {
namespace {

struct File {
    SourcePtr source{};
    Node metadata = dictNode("gguf");
    std::vector<Node> tensors{};

    int64_t setting(std::string_view name, int64_t usual) const
    {
        const Node* node = metadata.child(name);
        return node ? parseNatural(node->text).value_or(-1) : usual;
    }
};

class HeaderReader {
public:
    explicit HeaderReader(const SourcePtr& source) : m_file{source}, m_input(*source, "its header") {}

    File run()
    {
        if (m_input.take(4) != "GGUF") {
            throw damaged(m_input.name(), "it is named as a part of a GGUF file, and is none");
        }
        if (const auto version = m_input.number<uint32_t>(); version != 2 && version != 3) {
            throw Error(ErrorKind::Unsupported, m_input.name(),
                        version % 256 == 0 ? "it is a big-endian GGUF file"
                                           : fmt::format("it is a GGUF file of version {}", version),
                        "Convert it to version 3, little-endian, with llama.cpp");
        }
        const int64_t tensors = count(limits::keys, "tensors");
        for (int64_t left = count(limits::keys, "entries of metadata"); left > 0; --left) {
            std::string name = text();
            m_file.metadata.children.push_back(value(m_input.number<uint32_t>(), 0));
            m_file.metadata.children.back().name = std::move(name);
        }
        readTensors(tensors);
        return std::move(m_file);
    }

private:
    int64_t count(int64_t most, const char* what)
    {
        const auto number = m_input.number<uint64_t>();
        if (std::cmp_greater(number, most)) {
            throw overLimit(m_input.name(), fmt::format("it claims {} {}, where {} are allowed", number, what, most));
        }
        return static_cast<int64_t>(number);
    }

    std::string text() { return std::string(m_input.take(count(limits::jsonBytes, "bytes of text"))); }

    template <typename Number>
    Node numberNode()
    {
        return {.kind = std::is_integral_v<Number> ? Node::Kind::Int : Node::Kind::Float,
                .text = fmt::format("{}", +m_input.number<Number>())};
    }

    Node value(uint32_t type, int64_t depth)
    {
        if (++m_values > limits::values || depth > limits::nesting || m_input.position() > limits::jsonBytes) {
            throw overLimit(m_input.name(), "its metadata is too large or nested too deep");
        }
        switch (type) {
        case 0: return numberNode<uint8_t>();
        case 1: return numberNode<int8_t>();
        case 2: return numberNode<uint16_t>();
        case 3: return numberNode<int16_t>();
        case 4: return numberNode<uint32_t>();
        case 5: return numberNode<int32_t>();
        case 6: return numberNode<float>();
        case 7: return {.kind = Node::Kind::Bool, .text = m_input.number<uint8_t>() != 0 ? "True" : "False"};
        case 8: return {.kind = Node::Kind::String, .text = text()};
        case 9: return list(depth);
        case 10: return numberNode<uint64_t>();
        case 11: return numberNode<int64_t>();
        case 12: return numberNode<double>();
        default: throw damaged(m_input.name(), fmt::format("its metadata has the unknown type {}", type));
        }
    }

    /// Of a long one, such as the vocabulary, only the length is kept.
    Node list(int64_t depth)
    {
        constexpr int64_t mostKept = 1024;
        const auto type = m_input.number<uint32_t>();
        const int64_t length = count(limits::values, "items in a list");
        Node node{.kind = Node::Kind::List};
        for (int64_t index = 0; index < length; ++index) {
            if (Node item = value(type, depth + 1); length <= mostKept && depth == 0) {
                item.name = std::to_string(index);
                node.children.push_back(std::move(item));
            }
        }
        return std::ssize(node.children) == length
                   ? node
                   : Node{.kind = Node::Kind::Other, .text = "a list of " + counted(length, "item")};
    }

    void readTensors(int64_t tensors)
    {
        struct Entry {
            std::string name;
            Shape shape{};
            uint32_t type = 0;
            int64_t offset = 0;
        };
        std::vector<Entry> entries;
        for (; tensors > 0; --tensors) {
            Entry& entry = entries.emplace_back(Entry{text()});
            const auto rank = m_input.number<uint32_t>();
            if (rank > limits::dimensions || m_input.position() > limits::jsonBytes) {
                throw overLimit(m_input.name(), "its header is too large, or a tensor has more than 64 dimensions");
            }
            entry.shape.resize(rank);
            // The innermost dimension comes first.
            std::ranges::generate(entry.shape | std::views::reverse, [this] { return m_input.number<int64_t>(); });
            entry.type = m_input.number<uint32_t>();
            entry.offset = m_input.number<int64_t>();
        }
        const int64_t alignment = m_file.setting("general.alignment", 32);
        if (alignment < 1 || !std::has_single_bit(static_cast<uint64_t>(alignment))) {
            throw damaged(m_input.name(), "its alignment is no power of two");
        }
        const int64_t start = dividedUp(m_input.position(), alignment) * alignment;
        for (auto& [name, shape, type, offset] : entries) {
            if (offset < 0 || offset % alignment != 0) {
                throw damaged(m_input.name(), fmt::format("'{}' does not start at an aligned place", name));
            }
            m_file.tensors.push_back(
                tensorNode(name, tensorOf(m_file.source, checkedAdd(start, offset), type, std::move(shape))));
        }
    }

    File m_file;
    pickle::Input m_input;
    int64_t m_values = 0;
};

/// All of them in their order, whichever was opened.
std::vector<File> partsBeside(const File& opened, const FolderPtr& folder)
{
    const int64_t count = opened.setting("split.count", 0);
    const std::string name = std::filesystem::path(opened.source->name()).filename();
    std::string stem;
    if (int64_t total = 0;
        !folder || !RE2::FullMatch(name, R"((.*)-\d{5}-of-(\d{5})\.gguf)", &stem, &total) || total != count) {
        throw Error(ErrorKind::NotFound, opened.source->name(),
                    fmt::format("it is one of {} parts of a model, and its name does not lead to the others", count),
                    fmt::format("Name the parts like model-00001-of-{:05}.gguf", count));
    }
    std::vector<std::string> names;
    for (int64_t part = 1; part <= count; ++part) {
        names.push_back(fmt::format("{}-{:05}-of-{:05}.gguf", stem, part, count));
    }
    folder->lookAhead(names);
    std::vector<File> parts(count);
    parallelFor(parts.size(), folder->readers(), [&](size_t part, unsigned /*thread*/) {
        parts[part] = names[part] == name ? opened : HeaderReader(folder->open(names[part])).run();
        if (std::cmp_not_equal(parts[part].setting("split.no", -1), part) ||
            parts[part].setting("split.count", 0) != count) {
            throw damaged(parts[part].source->name(), "it is not the part that its name says");
        }
    });
    return parts;
}

Contents read(const Candidate& candidate, bool /*useMasters*/)
{
    std::vector<File> parts{HeaderReader(candidate.source()).run()};
    const int64_t count = parts[0].setting("split.count", 0);
    if (count < 0 || count > 1) {
        parts = partsBeside(parts[0], candidate.folder());
    }
    Contents contents{.format = parts.size() == 1 ? "GGUF" : "GGUF, " + counted(std::ssize(parts), "part"),
                      .tree = dictNode()};
    std::unordered_set<std::string> names;
    for (File& part : parts) {
        contents.files.push_back(part.source);
        for (Node& tensor : part.tensors) {
            if (!names.insert(tensor.name).second) {
                throw damaged(part.source->name(), fmt::format("the tensor '{}' occurs twice", tensor.name));
            }
            contents.tree.children.push_back(std::move(tensor));
        }
    }
    if (const int64_t wanted = parts[0].setting("split.tensors.count", 0);
        parts.size() > 1 && wanted != std::ssize(names)) {
        throw damaged(parts[0].source->name(), fmt::format("its parts hold {} of {} tensors", names.size(), wanted));
    }
    contents.tree.children.push_back(std::move(parts[0].metadata));
    return contents;
}

} // namespace
} // namespace gguf

Format ggufFormat()
{
    return {
        .id = "gguf",
        .name = "GGUF file",
        .endings = {".gguf"},
        .claims = [](const Candidate& file) { return file.head().starts_with("GGUF"); },
        .read = gguf::read,
    };
}

} // namespace ckptscope
