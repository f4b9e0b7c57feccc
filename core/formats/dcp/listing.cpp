#include "core/formats/dcp/listing.h"

#include "core/io/checked.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/pickle/packed.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ckptscope::dcp {
namespace {

using pickle::PackedValue;

class ListingReader {
public:
    explicit ListingReader(IndexUsage& usage) : m_usage(usage) {}

    Listing run(const PackedValue& metadata)
    {
        const PackedValue described = metadata.attribute("state_dict_metadata");
        if (!described.is(pickle::Kind::Dict)) {
            throw damaged({}, "it is not the index of a distributed checkpoint");
        }
        if (described.size() > limits::keys) {
            throw overLimit({}, fmt::format("it has more than {} keys", limits::keys));
        }
        const auto entries = described.entries();
        for (const auto& [name, description] : entries) {
            countPieces(m_usage.chunks, description.attribute("chunks").size());
        }
        addItems(metadata.attribute("storage_data"));
        for (const auto& [name, path] : metadata.attribute("planner_data").entries()) {
            m_paths.insert_or_assign(&name.text(), path);
        }
        for (const auto& [name, description] : entries) {
            m_listing.entries.push_back(describe(name.text(), description));
        }
        return std::move(m_listing);
    }

private:
    /// A PackedGraph has each text once, so its address stands for it.
    template <typename Value>
    using ByText = std::unordered_map<const std::string*, Value>;
    /// A chunk's offsets, which a value that is no tensor lacks, and the number of its item.
    using ItemAt = std::pair<Shape, size_t>;

    static void countPieces(int64_t& used, int64_t more)
    {
        if (used += more; used > limits::indexPieces) {
            throw overLimit({}, fmt::format("it lists more than {} pieces", limits::indexPieces));
        }
    }

    void spend(size_t bytes)
    {
        if (m_usage.bytes += static_cast<int64_t>(bytes); m_usage.bytes > limits::indexBytes) {
            throw overLimit({}, "its names and shapes unfold to more than " + shortBytes(limits::indexBytes));
        }
    }

    std::string copied(std::string_view text)
    {
        spend(sizeof(std::string) + text.size());
        return std::string(text);
    }

    Shape sizesIn(const PackedValue& value)
    {
        auto sizes = value.integers();
        if (!sizes) {
            throw damaged({}, "a tensor's description is malformed");
        }
        spend(sizes->size() * sizeof(int64_t));
        return std::move(*sizes);
    }

    uint32_t nameNumber(const std::string& name)
    {
        spend(name.size()); // each item's InnerArchive has a copy
        const auto [known, isNew] = m_nameNumbers.try_emplace(&name, m_listing.names.size());
        if (isNew) {
            m_listing.names.push_back(name);
            m_itemsByName.emplace_back();
        }
        return known->second;
    }

    uint32_t fileNumber(const std::string& name)
    {
        const auto [known, isNew] = m_fileNumbers.try_emplace(&name, m_listing.files.size());
        if (isNew) {
            if (!staysInside(name)) {
                throw damaged({}, fmt::format("it names the file '{}', which is outside its folder", name));
            }
            m_listing.files.push_back(name);
        }
        return known->second;
    }

    Place placeIn(const PackedValue& info)
    {
        Place place{info.attribute("offset").integer(), info.attribute("length").integer()};
        for (const PackedValue& transform : info.attribute("transform_descriptors").items()) {
            place.transforms.push_back(copied(transform.text()));
        }
        return place;
    }

    void addItems(const PackedValue& storageData)
    {
        countPieces(m_usage.items, storageData.size());
        m_listing.items.reserve(storageData.size());
        for (const auto& [index, info] : storageData.entries()) {
            const uint32_t name = nameNumber(index.attribute("fqn").text());
            Shape start = index.attribute("offset").integers().value_or(Shape());
            spend(start.size() * sizeof(int64_t));
            m_itemsByName[name].emplace_back(std::move(start), m_listing.items.size());
            m_listing.items.push_back({name, fileNumber(info.attribute("relative_path").text()), placeIn(info)});
        }
        for (std::vector<ItemAt>& items : m_itemsByName) {
            if (!std::ranges::is_sorted(items)) {
                std::ranges::sort(items);
            }
        }
    }

    /// Of several at one start, the last counts, as in Python's dict.
    static std::optional<size_t> itemAt(std::span<const ItemAt> items, const Shape& start)
    {
        const auto after = std::ranges::upper_bound(items, start, {}, &ItemAt::first);
        return after != items.begin() && std::prev(after)->first == start ? std::optional(std::prev(after)->second)
                                                                          : std::nullopt;
    }

    /// A dot in a name may be part of it, so only the recorded path gives the nesting.
    std::vector<std::string> pathOf(const std::string& name)
    {
        const auto recorded = m_paths.find(&name);
        if (recorded == m_paths.end()) {
            return {name};
        }
        const std::vector<PackedValue> parts = recorded->second.items();
        spend(parts.size() * sizeof(std::string));
        const auto isKey = [](const PackedValue& part) {
            return part.is(pickle::Kind::String) || part.is(pickle::Kind::Int);
        };
        if (parts.empty() || std::ssize(parts) > limits::nesting || !std::ranges::all_of(parts, isKey)) {
            return {name};
        }
        std::vector<std::string> path;
        for (const PackedValue& part : parts) {
            path.push_back(part.is(pickle::Kind::Int) ? std::to_string(part.integer()) : copied(part.text()));
        }
        return path;
    }

    DType dtypeIn(const PackedValue& properties)
    {
        const std::vector<PackedValue> state = properties.state().items();
        spend(state.size() * sizeof(PackedValue));
        const PackedValue dtype = state.empty() ? properties.attribute("dtype") : state.front();
        return dtypeOfTorchName(dtype.shortName()).value_or(DType::Unknown);
    }

    Listing::Described describe(const std::string& name, const PackedValue& description)
    {
        Listing::Described entry{copied(name), pathOf(name)};
        const auto number = m_nameNumbers.find(&name);
        const auto items = number == m_nameNumbers.end() ? std::span<ItemAt>() : m_itemsByName[number->second];
        if (description.shortName() == "BytesStorageMetadata") {
            entry.isValue = true;
            entry.item = itemAt(items, {});
            return entry;
        }
        if (description.shortName() != "TensorStorageMetadata") {
            entry.flaw =
                copied(fmt::format("it is stored as a {}, which ckptscope does not know", description.fullName()));
            return entry;
        }
        entry.dtype = dtypeIn(description.attribute("properties"));
        entry.shape = sizesIn(description.attribute("size"));
        const std::vector<PackedValue> chunks = description.attribute("chunks").items();
        entry.chunks.reserve(chunks.size());
        for (const PackedValue& chunk : chunks) {
            Shape start = sizesIn(chunk.attribute("offsets"));
            Shape size = sizesIn(chunk.attribute("sizes"));
            if (const auto item = itemAt(items, start); item && elementCount(size) > 0) {
                entry.chunks.push_back({std::move(start), std::move(size), *item});
            }
        }
        return entry;
    }

    IndexUsage& m_usage;
    Listing m_listing;
    ByText<uint32_t> m_nameNumbers;
    ByText<uint32_t> m_fileNumbers;
    ByText<PackedValue> m_paths;
    /// Sorted, once all are added.
    std::vector<std::vector<ItemAt>> m_itemsByName;
};

} // namespace

Listing readListing(const ByteSource& index, IndexUsage& usage)
{
    const pickle::PackedGraph graph = pickle::readPacked(index);
    return ListingReader(usage).run({graph, graph.root});
}

} // namespace ckptscope::dcp
