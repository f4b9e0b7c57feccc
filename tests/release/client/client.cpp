// A program written against release 0.1.0. It includes every header that was installed, and uses them as a client may.

#include "api/export.h"
#include "api/formats.h"
#include "api/formats_training.h"
#include "api/io.h"
#include "api/kernels.h"
#include "api/pickle.h"
#include "api/remap.h"
#include "api/suggest.h"
#include "api/tensor.h"
#include "api/translate.h"
#include "api/values.h"

#include <bit>
#include <cstring>
#include <iostream>

using namespace ckptscope;

namespace {

void checkDeclarations()
{
    checkExport();
    checkFormats();
    loadlog::checkFormats();
    dcp::checkFormatsTraining();
    deepspeed::checkFormatsTraining();
    megatron::checkFormatsTraining();
    checkIo();
    limits::checkIo();
    zip::checkIo();
    kernels::checkKernels();
    pickle::checkPickle();
    apply::checkRemap();
    apply::lora::checkRemap();
    checkRemap();
    words::checkRemap();
    segments::checkRemap();
    suggest::checkSuggest();
    checkSuggest();
    checkTensor();
    op::checkTensor();
    checkTranslate();
    python::checkTranslate();
    checkValues();
}

class OwnSource : public ByteSource {
public:
    OwnSource(std::string name, std::string bytes) : m_name(std::move(name)), m_bytes(std::move(bytes)) {}

    const std::string& name() const override { return m_name; }
    std::string_view memberName() const override { return {}; }
    int64_t size() const override { return std::ssize(m_bytes); }

private:
    void readInBounds(int64_t offset, std::span<std::byte> out) const override
    {
        std::memcpy(out.data(), m_bytes.data() + offset, out.size());
    }

    std::string m_name;
    std::string m_bytes;
};

/// Holds one safetensors file, with the matrix [[1, 2], [3, 4]].
class OwnFolder : public Folder {
public:
    std::string pathOf(std::string_view name) const override { return "own/" + std::string(name); }
    std::string name() const override { return "own"; }
    std::vector<std::string> list() const override { return {"model.safetensors"}; }
    FolderPtr child(std::string_view /*name*/) const override { return nullptr; }
    FolderPtr parent() const override { return nullptr; }

    EntryKind kindOf(std::string_view name) const override
    {
        return name == list()[0] ? EntryKind::File : EntryKind::Absent;
    }

    SourcePtr open(std::string_view name) const override
    {
        const std::string header = R"({"module.w": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]}})";
        std::string bytes;
        appendLittle<uint64_t>(bytes, header.size());
        bytes += header;
        for (const float value : {1.0F, 2.0F, 3.0F, 4.0F}) {
            appendLittle<uint32_t>(bytes, std::bit_cast<uint32_t>(value));
        }
        return std::make_shared<OwnSource>(pathOf(name), bytes);
    }
};

class Sevens : public Recipe {
public:
    Sevens() : Recipe(DType::U8, {3}) {}
    void readBox(const Box& /*box*/, std::byte* out) const override { std::memset(out, 7, 3); }
};

std::string nameOf(const Rule& rule)
{
    return std::visit(
        Overloaded{[](const MapRule&) { return "map"; }, [](const DropRule&) { return "drop"; },
                   [](const KeepRule&) { return "keep"; }, [](const ScopeMapRule&) { return "scope-map"; },
                   [](const SplitRule&) { return "split"; }, [](const JoinRule&) { return "join"; },
                   [](const TransformRule&) { return "transform"; }, [](const MergeLoraRule&) { return "merge-lora"; },
                   [](const DequantizeRule&) { return "dequantize"; }},
        rule.action);
}

std::string nameOf(const Transform& transform)
{
    return std::visit(Overloaded{[](const Transpose&) { return "transpose"; }, [](const Reshape&) { return "reshape"; },
                                 [](const SwapHalves&) { return "swap"; }, [](const RopePermute&) { return "rope"; },
                                 [](const Resize&) { return "resize"; }},
                      transform);
}

std::string nameOf(const Operation& operation)
{
    return std::visit(Overloaded{[](const op::Cut&) { return "cut"; }, [](const op::Select&) { return "select"; },
                                 [](const op::Concat&) { return "concat"; }, [](const op::Stack&) { return "stack"; },
                                 [](const op::Permute&) { return "permute"; },
                                 [](const op::Reshape&) { return "reshape"; },
                                 [](const op::SwapHalves&) { return "swap"; },
                                 [](const op::RopePermute&) { return "rope"; }, [](const op::Pad&) { return "pad"; },
                                 [](const op::AddLora&) { return "lora"; }, [](const op::Scale&) { return "scale"; }},
                      operation);
}

void convert(const std::filesystem::path& output)
{
    const CheckpointPtr checkpoint = openCheckpoint(Location{std::make_shared<OwnFolder>(), "model.safetensors"},
                                                    OpenOptions{std::nullopt, std::nullopt, true});
    const Transform transpose = Transpose{{0, 1}, {}};
    const Rules rules{Rule{MapRule{"^module", "net", Syntax::Segments, false, false, false}, true, "a note"},
                      Rule{DropRule{"net", Syntax::Prefix}, false, ""},
                      Rule{TransformRule{"w", transpose, Syntax::Segments}, true, ""}};
    const Plan plan = makePlan(checkpoint, nullptr, rules);
    require(nameOf(rules[0]) == "map" && nameOf(rules[2]) == "transform" && nameOf(transpose) == "transpose",
            "rules are visited");
    require(nameOf(*plan.targets.at(0).stage->operation) == "permute", "operations are visited");

    runExport(prepareExport(plan, ExportOptions{output,
                                                OutputFormat::Safetensors,
                                                DTypeChoice::Fp32,
                                                false,
                                                {},
                                                false,
                                                1'000'000,
                                                Wrap::None,
                                                IfExists::Replace,
                                                false,
                                                {},
                                                false}));
    const CheckpointPtr written = openCheckpoint(output);
    const auto& [key, tensor] = written->weights().at(0);
    std::array<float, 4> values{};
    readSlab(*tensor, 0, 4, reinterpret_cast<std::byte*>(values.data()));
    require(key == "net.w" && values == std::array<float, 4>{1, 3, 2, 4}, "the export is renamed and transposed");
}

void useTemplates()
{
    std::array<std::byte, 3> sevens{};
    readSlab(Sevens(), 0, 3, sevens.data());
    require(loadLittle<uint16_t>(sevens.data()) == 0x0707 && loadAt<uint8_t>(sevens.data(), 2) == 7,
            "a client's own recipe is read");
    require(Lazy<int>([] { return 7; }).get() == 7, "a lazy value is made");
    ArenaMap<int, int> map(1);
    ArenaSet<int> set(1);
    require(map.emplace(1, 2).second && set.insert(1).second, "the arena's tables take items");
}

} // namespace

int main(int argc, char** argv)
{
    try {
        require(argc == 2, "the one argument is a file to write");
        checkDeclarations();
        convert(argv[1]);
        useTemplates();
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
