#include "core/formats/dcp/slices.h"

#include "core/formats/ranks/replicas.h"
#include "core/formats/ranks/state_dict.h"
#include "core/formats/safetensors/safetensors.h"
#include "core/io/checked.h"
#include "core/tensor/pieces.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope::dcp {
namespace {

constexpr const char* infoKey = "DCP_SHARDING_INFO";

const RE2& fileName()
{
    static const RE2 pattern(R"(shard-(\d{5})-model-(\d{5})-of-(\d{5})\.safetensors)");
    return pattern;
}

/// A rank writes only the files that it has something for, so only a whole rank or a whole file number can be missed.
std::vector<std::string> absentFiles(const std::vector<std::string>& names)
{
    std::set<int> ranks;
    std::set<int> numbers;
    int total = 0;
    for (const std::string& name : names) {
        int rank = 0;
        int number = 0;
        if (RE2::FullMatch(name, fileName(), &rank, &number, &total)) {
            ranks.insert(rank);
            numbers.insert(number);
        }
    }
    std::vector<std::string> absent;
    for (int rank = 1; !ranks.empty() && rank < *ranks.rbegin(); ++rank) {
        if (!ranks.contains(rank)) {
            absent.push_back(fmt::format("shard-{:05}-model-*", rank));
        }
    }
    for (int number = 1; number <= total; ++number) {
        if (!numbers.contains(number)) {
            absent.push_back(fmt::format("shard-*-model-{:05}-of-{:05}", number, total));
        }
    }
    return absent;
}

Shape offsetsOf(const Json& entry, const NamedTensor& slice, const std::string& file)
{
    const Json& offsets = member(entry, "saved_offsets");
    if (!offsets.is_array() || offsets.size() != slice.tensor->shape().size() ||
        !std::ranges::all_of(offsets, &Json::is_number_integer)) {
        throw damaged(file, fmt::format("it does not say where its slice of '{}' lies", slice.key));
    }
    return offsets.get<Shape>();
}

std::vector<Piece> withoutReplicas(const std::vector<Piece>& slices)
{
    std::map<Shape, std::vector<Tensor>> byStart;
    for (const auto& [start, slice] : slices) {
        if (slice->count() > 0) {
            byStart[start].push_back(slice);
        }
    }
    std::vector<Piece> pieces;
    pieces.reserve(byStart.size());
    for (const auto& [start, copies] : byStart) {
        pieces.push_back(
            {start, oneOfReplicas(copies, Likeness::Exact, "two of its pieces overlap, and hold different values")});
    }
    return pieces;
}

} // namespace

bool isSliceFileName(const std::string& name)
{
    return RE2::FullMatch(name, fileName());
}

bool holdsSlices(const Contents& file)
{
    const Node* metadata = file.tree.child("__metadata__");
    return metadata && metadata->child(infoKey);
}

Contents readSlices(const Folder& folder, const std::string& file)
{
    std::vector<std::string> names = isSliceFileName(file) ? folder.list() : std::vector{file};
    std::erase_if(names, [&file](const std::string& name) { return name != file && !isSliceFileName(name); });

    Contents contents{.format = "DCP safetensors, " + counted(std::ssize(names), "file")};
    StateDict state;
    std::unordered_map<std::string, std::vector<Piece>> slices;
    for (const std::string& name : names) {
        const SourcePtr source = contents.files.emplace_back(folder.open(name));
        const SafetensorsFile shard = readSafetensorsFile(source);
        const Json& text = member(shard.metadata, infoKey);
        const Json info = parseJson(text.is_string() ? text.get<std::string>() : "{}", source->name());
        for (const NamedTensor& slice : shard.tensors) {
            state.set(slice.key, slice.tensor);
            slices[slice.key].push_back({offsetsOf(member(info, slice.key), slice, source->name()), slice.tensor});
        }
    }
    const std::vector<std::string> absent = absentFiles(names);
    const std::string fault = absent.empty() ? "" : listSome(absent) + " is absent";
    state.transform([&](const std::string& key, const Tensor& last) {
        // The whole shape is not stored.
        Shape shape(last->shape().size(), 0);
        for (const auto& [start, slice] : slices[key]) {
            for (size_t dim = 0;
                 dim < std::min(shape.size(), start.size()) && (slice->count() > 0 || slices[key].size() == 1); ++dim) {
                shape[dim] = std::max(shape[dim], checkedAdd(start[dim], slice->shape()[dim]));
            }
        }
        return assembled(last->dtype(), shape, withoutReplicas(slices[key]), fault);
    });
    if (!fault.empty()) {
        state.set("absent_files", absentTensor(DType::Unknown, {}, Presence::Unreadable, fault));
        contents.addFault(fault);
    }
    contents.addDoubt(fmt::format("These files do not record the whole shapes, so a missing rank after {} would only "
                                  "make tensors smaller: compare with a model to be sure",
                                  names.back()));
    contents.tree = state.toNode({});
    return contents;
}

} // namespace ckptscope::dcp
