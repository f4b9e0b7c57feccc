// What torch.export.save writes, as the folder inside its archive.

#include "core/formats/format.h"
#include "core/formats/tensor_file.h"
#include "core/io/checked.h"
#include "core/tensor/stored.h"
#include "core/text/json.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {
namespace pt2 {
namespace {

constexpr std::string_view configEnding = "_weights_config.json";

/// By the numbers of torch.export's schema.
DType dtypeOf(const Json& number)
{
    static const std::map<Json, std::string_view> names{
        {1, "uint8"},           {2, "int8"},           {3, "int16"},        {4, "int32"},
        {5, "int64"},           {6, "float16"},        {7, "float32"},      {8, "float64"},
        {10, "complex64"},      {11, "complex128"},    {12, "bool"},        {13, "bfloat16"},
        {28, "uint16"},         {29, "float8_e4m3fn"}, {30, "float8_e5m2"}, {31, "float8_e4m3fnuz"},
        {32, "float8_e5m2fnuz"}};
    return names.contains(number) ? dtypeOfTorchName(names.at(number)).value_or(DType::Unknown) : DType::Unknown;
}

int64_t sizeIn(const Json& size)
{
    const Json& number = member(size, "as_int");
    return number.is_number_unsigned() && number <= INT64_MAX ? number.get<int64_t>()
                                                              : throw damaged({}, "a size of it is no plain number");
}

Shape sizesIn(const Json& sizes)
{
    Shape shape;
    std::ranges::transform(sizes, std::back_inserter(shape), sizeIn);
    return sizes.is_array() ? shape : throw damaged({}, "its sizes are not recorded");
}

class WeightsReader {
public:
    WeightsReader(FolderPtr weights, Contents& contents) : m_weights(std::move(weights)), m_contents(contents) {}

    Tensor tensorOf(const Json& entry)
    {
        constexpr int strided = 7;
        const Json& layout = member(entry, "tensor_meta");
        const Json& name = member(entry, "path_name");
        StoredView view{.dtype = dtypeOf(member(layout, "dtype"))};
        try {
            if (member(entry, "use_pickle") != false || member(layout, "layout") != strided ||
                view.dtype == DType::Unknown) {
                throw Error(ErrorKind::Unsupported, {}, "it is no plain tensor of a known type");
            }
            if (!name.is_string() || !staysInside(name.get<std::string>())) {
                throw damaged({}, "the name of its file is not one inside the archive");
            }
            view.shape = sizesIn(member(layout, "sizes"));
            view.strides = sizesIn(member(layout, "strides"));
            view.byteOffset = checkedMultiply(sizeIn(member(layout, "storage_offset")), sizeOf(view.dtype));
            Tensor& tensor = m_byView[{name, view}];
            return tensor = tensor ? tensor : storedTensor(fileNamed(name), view);
        } catch (const Error& error) {
            return absentTensor(DType::Unknown, {}, Presence::Unreadable, error.brief());
        }
    }

private:
    SourcePtr fileNamed(const std::string& name)
    {
        SourcePtr& file = m_files[name];
        return file = file ? file : m_contents.files.emplace_back(m_weights->open(name));
    }

    FolderPtr m_weights;
    Contents& m_contents;
    std::map<std::string, SourcePtr> m_files;
    /// Equal views are one recipe, which is how ties show.
    std::map<std::pair<std::string, StoredView>, Tensor> m_byView;
};

Contents read(const Candidate& candidate, bool /*useMasters*/)
{
    const Folder& folder = *candidate.folder();
    const FolderPtr weights = folder.child("data/weights");
    std::vector<std::string> models = folder.hasFolder("data/weights") ? weights->list() : std::vector<std::string>();
    std::erase_if(models,
                  [](const std::string& name) { return !name.ends_with(configEnding) && !name.ends_with(".pt"); });
    if (models.size() != 1 || (folder.hasFile("byteorder") && folder.open("byteorder")->head(16) != "little")) {
        throw Error(ErrorKind::Unsupported, folder.path(),
                    models.size() == 1 ? "it is a big-endian program of torch.export"
                                       : fmt::format("it is an archive of torch.export with the weights of {}",
                                                     counted(std::ssize(models), "program")),
                    "Save the state_dict of the program that you mean with torch.save");
    }
    const SourcePtr config = weights->open(models[0]);
    // Up to torch 2.8, the weights were one torch.save file.
    Contents contents =
        models[0].ends_with(".pt") ? readTensorFile(config) : Contents{.tree = dictNode(), .files = {config}};
    contents.format = "torch.export archive";
    if (models[0].ends_with(configEnding)) {
        const Json entries = member(readJson(*config), "config");
        if (!entries.is_object()) {
            throw damaged(config->name(), "it lists no weights");
        }
        WeightsReader reader(weights, contents);
        for (const auto& [key, entry] : entries.items()) {
            contents.tree.children.push_back(tensorNode(key, reader.tensorOf(entry)));
        }
    }
    return contents;
}

} // namespace
} // namespace pt2

Format exportedProgramFormat()
{
    return {.id = "pt2",
            .name = "torch.export archive",
            .endings = {".pt2"},
            .claims =
                [](const Candidate& each) {
                    return each.isFolder() && std::ranges::binary_search(each.folder()->list(), "archive_format");
                },
            .read = pt2::read};
}

} // namespace ckptscope
