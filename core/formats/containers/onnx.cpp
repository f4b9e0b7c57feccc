// The initializers of an ONNX graph. The numbers are those of the fields in onnx.proto.

#include "core/formats/containers/protobuf.h"
#include "core/formats/format.h"
#include "core/io/checked.h"
#include "core/tensor/stored.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>

namespace ckptscope {
namespace onnx {
namespace {

using protobuf::Field;

std::optional<DType> dtypeOf(uint64_t type)
{
    static const std::map<uint64_t, DType> types{
        {1, DType::F32},         {2, DType::U8},      {3, DType::I8},          {4, DType::U16},
        {5, DType::I16},         {6, DType::I32},     {7, DType::I64},         {9, DType::Bool},
        {10, DType::F16},        {11, DType::F64},    {12, DType::U32},        {13, DType::U64},
        {14, DType::C64},        {15, DType::C128},   {16, DType::BF16},       {17, DType::F8E4M3},
        {18, DType::F8E4M3Fnuz}, {19, DType::F8E5M2}, {20, DType::F8E5M2Fnuz}, {24, DType::F8E8M0}};
    return types.contains(type) ? std::optional(types.at(type)) : std::nullopt;
}

struct Initializer {
    std::string name{};
    Shape shape{};
    uint64_t type = 0;
    /// Its values are in one of these three.
    std::vector<Field> inPlace{};
    std::vector<uint64_t> asVarints{};
    std::map<std::string, std::string> external{};
    bool isExternal = false;
    bool isSegment = false;
};

class ModelReader {
public:
    explicit ModelReader(const Candidate& file) : m_file(file), m_reader(*file.source()) {}

    Contents run()
    {
        Node about = dictNode("onnx");
        bool hasGraph = false;
        bool hasOperators = false;
        m_reader.forEachField(m_file.source()->size(), [&](const Field& field) {
            if (field.number == 2 || field.number == 3) {
                about.children.push_back({field.number == 2 ? "producer_name" : "producer_version", Node::Kind::String,
                                          m_reader.text(field)});
            } else if (field.number == 14) {
                auto [name, value] = namedText(field);
                about.children.push_back({std::move(name), Node::Kind::String, std::move(value)});
            } else if (field.number == 7) {
                readGraph(field);
            }
            hasGraph = hasGraph || field.number == 7;
            hasOperators = hasOperators || field.number == 8;
        });
        if (!hasGraph || !hasOperators) {
            throw truncated(m_file.source()->name(),
                            "it starts like an ONNX model, but lacks the graph or the set of operators");
        }
        if (m_largeNodes > 0) {
            m_contents.addDoubt(fmt::format("Only the graph's dense initializers are read, but {} may hold weights as "
                                            "constants, subgraphs or sparse tensors",
                                            counted(m_largeNodes, "other record")));
        }
        m_contents.tree.children.push_back(std::move(about));
        return std::move(m_contents);
    }

private:
    std::pair<std::string, std::string> namedText(const Field& entry)
    {
        std::pair<std::string, std::string> texts;
        m_reader.forEachField(entry.length, [&](const Field& field) {
            (field.number == 1 ? texts.first : texts.second) = m_reader.text(field);
        });
        return texts;
    }

    void readGraph(const Field& graph)
    {
        constexpr int64_t largeNodeBytes = 1 << 14;
        m_reader.forEachField(graph.length, [this](const Field& field) {
            if (field.number == 5) {
                if (std::ssize(m_contents.tree.children) >= limits::keys) {
                    throw overLimit({}, fmt::format("it has more than {} initializers", limits::keys));
                }
                const Initializer initializer = readInitializer(field);
                m_contents.tree.children.push_back(tensorNode(initializer.name, tensorOf(initializer)));
            }
            m_largeNodes += field.number == 15 || (field.number == 1 && field.length > largeNodeBytes) ? 1 : 0;
        });
    }

    Initializer readInitializer(const Field& message)
    {
        Initializer tensor;
        m_reader.forEachField(message.length, [&](const Field& field) {
            switch (field.number) {
            case 1:
                return m_reader.forEachVarint(field,
                                              [&](uint64_t size) { keep(tensor.shape, static_cast<int64_t>(size)); });
            case 2: tensor.type = field.varint; break;
            case 3: tensor.isSegment = true; break;
            case 4:
            case 9:
            case 10: return keep(tensor.inPlace, field);
            case 5:
            case 7:
            case 11: return m_reader.forEachVarint(field, [&](uint64_t value) { keep(tensor.asVarints, value); });
            case 8: tensor.name = m_reader.text(field); break;
            case 13: tensor.external.insert(namedText(field)); break;
            case 14: tensor.isExternal = field.varint != 0; break;
            default: break;
            }
        });
        return tensor;
    }

    template <typename Value>
    void keep(std::vector<Value>& values, const Value& value)
    {
        if (++m_kept > limits::values) {
            throw overLimit({},
                            fmt::format("more than {} of its values are written as lists of numbers", limits::values));
        }
        values.push_back(value);
    }

    Tensor tensorOf(const Initializer& tensor)
    {
        const std::optional<DType> dtype = dtypeOf(tensor.type);
        if (!dtype || tensor.isSegment || tensor.inPlace.size() > 1) {
            return absentTensor(
                dtype.value_or(DType::Unknown), tensor.shape, Presence::Unreadable,
                dtype ? "it is stored in pieces"
                      : fmt::format("it has ONNX's type number {}, which ckptscope does not read", tensor.type));
        }
        const int64_t bytes = checkedMultiply(elementCount(tensor.shape), sizeOf(*dtype));
        const SourcePtr values = tensor.isExternal ? externalBytes(tensor, bytes)
                                 : tensor.inPlace.empty()
                                     ? bytesOfVarints(tensor.asVarints, *dtype)
                                     : rangeSource(m_file.source(), tensor.inPlace[0].start, tensor.inPlace[0].length);
        if (values->size() != bytes) {
            throw damaged({}, fmt::format("the bytes of '{}' do not fit its shape and type", tensor.name));
        }
        return storedTensor(values, {*dtype, tensor.shape});
    }

    /// Each holds one element's bits, also for the narrow floats.
    SourcePtr bytesOfVarints(const std::vector<uint64_t>& values, DType dtype) const
    {
        std::string bytes;
        for (const uint64_t& value : values) {
            bytes.append(reinterpret_cast<const char*>(&value), std::min<size_t>(sizeOf(dtype), sizeof value));
        }
        return memorySource(m_file.source()->name(), std::move(bytes));
    }

    SourcePtr externalBytes(const Initializer& tensor, int64_t bytes)
    {
        const auto entry = [&tensor](const char* name, const std::string& usual) {
            return tensor.external.contains(name) ? tensor.external.at(name) : usual;
        };
        const std::string name = entry("location", {});
        if (!staysInside(name) || !m_file.folder()) {
            throw damaged({}, fmt::format("it keeps '{}' in '{}', which is outside its folder", tensor.name, name));
        }
        SourcePtr& file = m_dataFiles[name];
        if (!file) {
            file = m_contents.files.emplace_back(m_file.folder()->open(name));
        }
        return rangeSource(file, parseNatural(entry("offset", "0")).value_or(-1),
                           parseNatural(entry("length", std::to_string(bytes))).value_or(-1));
    }

    const Candidate& m_file;
    protobuf::Reader m_reader;
    Contents m_contents{.format = "ONNX", .tree = dictNode(), .files = {m_file.source()}};
    std::map<std::string, SourcePtr> m_dataFiles;
    int64_t m_largeNodes = 0;
    int64_t m_kept = 0;
};

/// It has no magic number, but starts with a small version of the format, and then another of the model's fields.
bool looksLikeModel(const Candidate& file)
{
    const std::string& head = file.head();
    return head.size() > 2 && head[0] == 8 && head[1] > 2 && head[1] < 64 &&
           contains("\x12\x1a\"(2:B", head.substr(2, 1));
}

} // namespace
} // namespace onnx

Format onnxFormat()
{
    return {
        .id = "onnx",
        .name = "ONNX model",
        .endings = {".onnx"},
        .claims = onnx::looksLikeModel,
        .read = [](const Candidate& file, bool /*useMasters*/) { return onnx::ModelReader(file).run(); },
    };
}

} // namespace ckptscope
