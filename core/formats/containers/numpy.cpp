// numpy's file of one array, and its archive of several.

#include "core/formats/containers/numpy.h"

#include "core/formats/format.h"
#include "core/formats/torch/torch_file.h"
#include "core/io/checked.h"
#include "core/io/little_endian.h"
#include "core/io/zip_format.h"
#include "core/io/zip_reader.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace ckptscope {
namespace numpy {

std::optional<DType> dtypeOf(const std::string& code)
{
    static const std::map<std::string, DType> types{
        {"f2", DType::F16}, {"f4", DType::F32},  {"f8", DType::F64}, {"i1", DType::I8},   {"i2", DType::I16},
        {"i4", DType::I32}, {"i8", DType::I64},  {"u1", DType::U8},  {"u2", DType::U16},  {"u4", DType::U32},
        {"u8", DType::U64}, {"b1", DType::Bool}, {"c8", DType::C64}, {"c16", DType::C128}};
    return types.contains(code) ? std::optional(types.at(code)) : std::nullopt;
}

Shape stridesByColumns(const Shape& shape)
{
    Shape strides = contiguousStrides({shape.rbegin(), shape.rend()});
    std::ranges::reverse(strides);
    return strides;
}

Tensor unreadableArray(const std::string& code, const Shape& shape)
{
    return absentTensor(DType::Unknown, shape, Presence::Unreadable,
                        fmt::format("numpy saved it as {}, which is no known type of number",
                                    code.empty() ? "records or a type of another library" : "'" + code + "'"));
}

namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::string_view ending = ".npy";

/// The header is a Python dict of three entries.
Node arrayIn(const SourcePtr& file, std::string name)
{
    static const RE2 typeEntry(R"('descr': *(?:'([<>|])(\w+)[^']*'|\[))", RE2::Latin1);
    static const RE2 orderEntry(R"('fortran_order': *(True|False))", RE2::Latin1);
    static const RE2 shapeEntry(R"('shape': *\(([\d, L]*)\))", RE2::Latin1);
    constexpr int64_t longestHeader = 1 << 20;
    const std::string start = file->readString(0, 12);
    const int64_t headerStart = start[6] == 1 ? 10 : 12;
    const int64_t length = start[6] == 1 ? loadLittle<uint16_t>(&start[8]) : loadLittle<uint32_t>(&start[8]);
    const bool isKnown = start.starts_with(magic) && start[6] >= 1 && start[6] <= 3;
    const std::string header = isKnown ? rangeSource(file, headerStart, length)->readAll(longestHeader) : "";
    std::string byteOrder;
    std::string code;
    std::string isByColumns;
    std::string sizes;
    if (!RE2::PartialMatch(header, typeEntry, &byteOrder, &code) ||
        !RE2::PartialMatch(header, orderEntry, &isByColumns) || !RE2::PartialMatch(header, shapeEntry, &sizes)) {
        throw damaged(file->name(), fmt::format("the header of '{}' is not one that numpy writes", name));
    }
    StoredView view{.byteOffset = headerStart + length, .bigEndian = byteOrder == ">"};
    std::ranges::transform(digitRuns(sizes), std::back_inserter(view.shape),
                           [](std::string_view size) { return parseNatural(size).value_or(-1); });
    if (code.starts_with('U') || code.starts_with('S')) {
        return {std::move(name), Node::Kind::Other, "an array of text"};
    }
    const std::optional<DType> dtype = dtypeOf(code);
    if (!dtype) {
        return tensorNode(std::move(name), unreadableArray(code, view.shape));
    }
    view.dtype = *dtype;
    if (const int64_t end = checkedAdd(view.byteOffset, checkedMultiply(elementCount(view.shape), sizeOf(*dtype)));
        end != file->size()) {
        const std::string detail = fmt::format("'{}' should end at byte {}, and not {}", name, end, file->size());
        throw end > file->size() ? truncated(file->name(), detail) : damaged(file->name(), detail);
    }
    if (isByColumns == "True") {
        view.strides = stridesByColumns(view.shape);
    }
    return tensorNode(std::move(name), storedTensor(file, std::move(view)));
}

Contents readArray(const Candidate& file, bool /*useMasters*/)
{
    Contents contents{.format = "numpy array", .tree = dictNode(), .files = {file.source()}};
    contents.tree.children.push_back(arrayIn(file.source(), std::filesystem::path(file.source()->name()).stem()));
    return contents;
}

/// By the name of its first member.
bool isArchive(const Candidate& file)
{
    const std::string& head = file.head();
    return looksLikeZip(head) && std::ssize(head) > zip::localSize &&
           head.substr(zip::localSize, loadLittle<uint16_t>(&head[26])).ends_with(ending);
}

Contents readArchive(const Candidate& file, bool /*useMasters*/)
{
    Contents contents{.format = "numpy archive", .tree = dictNode(), .files = {file.source()}};
    const ZipReader zip(file.source());
    for (const ZipEntry& entry : zip.entries()) {
        const std::string& name = entry.name;
        contents.tree.children.push_back(name.ends_with(ending)
                                             ? arrayIn(zip.open(entry), name.substr(0, name.size() - ending.size()))
                                             : Node{name, Node::Kind::Other, "a file that is no array"});
    }
    return contents;
}

} // namespace
} // namespace numpy

Format numpyArrayFormat()
{
    return {
        .id = "npy",
        .name = "numpy array",
        .endings = {numpy::ending},
        .claims = [](const Candidate& file) { return file.head().starts_with(numpy::magic); },
        .read = numpy::readArray,
    };
}

Format numpyArchiveFormat()
{
    return {.id = "npz",
            .name = "numpy archive",
            .endings = {".npz"},
            .claims = numpy::isArchive,
            .read = numpy::readArchive};
}

} // namespace ckptscope
