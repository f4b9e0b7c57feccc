#include "tests/fuzz/targets.h"

#include "core/formats/torch/torch_file.h"
#include "core/formats/torch/torch_tree.h"
#include "core/io/platform/local_file.h"
#include "core/io/zip_reader.h"
#include "core/model/model.h"
#include "core/pickle/reader.h"
#include "core/remap/funasr.h"
#include "core/remap/rules_file.h"
#include "core/tensor/stored.h"
#include "core/text/json.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <re2/re2.h>

namespace ckptscope::fuzz {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

constexpr size_t largestSeed = 60'000;

Files filesBelow(const std::string& folderInSource)
{
    const fs::path folder = fs::path(SOURCE_DIR) / folderInSource;
    Files files;
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, absent)) {
        if (entry.is_regular_file()) {
            files[entry.path().lexically_relative(folder)] = openLocalFile(entry.path())->head(INT32_MAX);
        }
    }
    return files;
}

const Files& corpus()
{
    static const Files files = filesBelow("tests/fixtures/corpus");
    return files;
}

std::vector<std::string> contentsOf(const Files& files)
{
    std::vector<std::string> contents;
    std::ranges::transform(files, std::back_inserter(contents), &Files::value_type::second);
    return contents;
}

/// The corpus's files whose paths match.
auto seedsLike(const char* expression, bool withPaths)
{
    return [expression, withPaths] {
        const RE2 wanted(expression);
        std::vector<std::string> seeds;
        for (const auto& [path, bytes] : corpus()) {
            const bool isTruth = path.ends_with("/case.json") || path.ends_with("/expected.safetensors");
            if (RE2::PartialMatch(path, wanted) && !isTruth && bytes.size() <= largestSeed) {
                seeds.emplace_back(withPaths ? path + "\n" : "").append(bytes);
            }
        }
        return seeds;
    };
}

std::vector<std::string> pickleSeeds()
{
    std::vector<std::string> seeds;
    for (const std::string& bytes : seedsLike("^torch-|^rules-|rank_0", false)()) {
        try {
            const ZipReader zip(memorySource({}, bytes));
            for (const ZipEntry& entry : zip.entries()) {
                if (entry.name.ends_with("data.pkl")) {
                    seeds.push_back(zip.open(entry)->head(largestSeed));
                }
            }
        } catch (const Error&) {
            continue; // not every file is a zip archive
        }
    }
    return seeds;
}

SourcePtr smallNumbers(int64_t size)
{
    std::string bytes(std::min<int64_t>(size, 1 << 16), '\0');
    for (size_t i = 0; i < bytes.size(); i += 8) {
        bytes[i] = static_cast<char>(i / 8 % 3);
    }
    return memorySource("storage", std::move(bytes));
}

/// With no zip around it, so that it can grow and shrink. Every storage that it names exists.
Samples runPickle(const std::string& input)
{
    const SourcePtr source = memorySource("data.pkl", input);
    TorchFile file{"pickle", source, pickle::read(*source),
                   TorchTensors([](const StorageRef& storage) { return smallNumbers(storage.byteSize()); }, false)};
    const auto contents =
        std::make_shared<Contents>(Contents{.tree = treeOf(file, file.root()), .folder = memoryFolder("case", {})});
    return exercise(std::make_shared<Checkpoint>(contents, std::nullopt));
}

Samples runFile(const std::string& input)
{
    return exercise(openCheckpoint(Location{memoryFolder("case", {{"file", input}}), "file"}));
}

Samples runInFolder(const std::string& input)
{
    const std::string path = input.substr(0, input.find('\n'));
    if (!corpus().contains(path) || path.size() == input.size()) {
        return {};
    }
    const std::string prefix = path.substr(0, path.find('/') + 1);
    Files files;
    for (auto file = corpus().lower_bound(prefix); file != corpus().end() && file->first.starts_with(prefix); ++file) {
        files[file->first.substr(prefix.size())] = file->first == path ? input.substr(path.size() + 1) : file->second;
    }
    const fs::path opened = parseJson(corpus().at(prefix + "case.json"), {})["open"].get<std::string>();
    Location location{memoryFolder("case", std::move(files)), {}};
    for (const fs::path& part : opened) {
        location = location.folder->hasFile(part.string()) ? Location{location.folder, part}
                   : part == "."                           ? location
                                                           : Location{location.folder->child(part.string()), {}};
    }
    return exercise(openCheckpoint(location));
}

CheckpointPtr checkpointWith(const std::vector<std::pair<std::string, Shape>>& weights)
{
    auto contents = std::make_shared<Contents>(Contents{.tree = dictNode(), .folder = memoryFolder("case", {})});
    for (const auto& [key, shape] : weights) {
        const DType dtype = key.ends_with("low.weight") ? DType::F8E4M3 : DType::F32;
        contents->tree.children.push_back(tensorNode(key, storedTensor(smallNumbers(4096), {dtype, shape})));
    }
    return std::make_shared<Checkpoint>(std::move(contents), std::nullopt);
}

/// With something for every kind of rule.
const CheckpointPtr& smallCheckpoint()
{
    static const CheckpointPtr checkpoint = checkpointWith({
        {"embed.weight", {10, 4}},
        {"blocks.0.qkv.weight", {12, 4}},
        {"blocks.0.qkv.bias", {12}},
        {"blocks.1.qkv.weight", {12, 4}},
        {"experts.0.w.weight", {4, 8}},
        {"experts.1.w.weight", {4, 8}},
        {"out.weight", {4, 4}},
        {"out.lora_A.weight", {2, 4}},
        {"out.lora_B.weight", {4, 2}},
        {"low.weight", {4, 4}},
        {"low.weight_scale", {2, 2}},
        {"step", {}},
        {"empty", {0, 4}},
    });
    return checkpoint;
}

Samples runRules(const std::string& input)
{
    static const CheckpointPtr model = checkpointWith({
        {"embed.weight", {12, 4}},
        {"layers.0.q.weight", {8, 4}},
        {"layers.0.k.weight", {2, 4}},
        {"layers.0.v.weight", {2, 4}},
        {"experts.w", {2, 8, 4}},
        {"out.weight", {4, 4}},
        {"low.weight", {16}},
    });
    const bool isFile = trimmed(decodeText(input)).starts_with('{');
    const Rules rules = isFile ? readRules(*memorySource("rules.json", input)) : parseFunAsrSettings(input);
    if (isFile && readRules(*memorySource("rules.json", rulesText(rules))) != rules) {
        throw std::logic_error("saving changes the rules");
    }
    return exercise(makePlan(smallCheckpoint(), model, rules));
}

Samples runError(const std::string& input)
{
    return exercise(
        makePlan(smallCheckpoint(), modelFromError(memorySource("error.txt", input), smallCheckpoint()), {}));
}

} // namespace

std::vector<std::string> FuzzTarget::keptInputs() const
{
    return contentsOf(filesBelow("tests/fuzz/inputs/" + name));
}

const std::vector<FuzzTarget>& fuzzTargets()
{
    static const std::vector<FuzzTarget> targets{
        {"pickle", runPickle, pickleSeeds},
        {"zip", runFile, seedsLike("^torch-", false)},
        {"safetensors", runFile, seedsLike("^(safetensors|sharded)-.*safetensors$", false)},
        {"gguf", runFile, seedsLike(R"(\.gguf$)", false)},
        {"numpy", runFile, seedsLike(R"(\.np[yz]$)", false)},
        {"onnx", runFile, seedsLike(R"(\.onnx$)", false)},
        {"plain-pickle", runFile, seedsLike("^container-(pickle|torch)-", false)},
        {"archive", runFile, seedsLike(R"(^container-archive-.*\.(gz|nemo|zip)$|\.pt2$)", false)},
        {"index", runInFolder, seedsLike(R"(index\.json$|/(adapter_)?config\.json$)", true), true},
        {"dcp", runInFolder, seedsLike(R"(metadata|_0_0\.distcp$|common\.pt$|^dcp-.*safetensors$)", true), true},
        {"training", runInFolder, seedsLike("^(deepspeed|lightning|megatron-legacy|parallel)-", true), true},
        {"rules", runRules, [] { return contentsOf(filesBelow("resources/rules")); }},
        {"error", runError, [] { return std::vector<std::string>(); }},
    };
    return targets;
}

} // namespace ckptscope::fuzz
