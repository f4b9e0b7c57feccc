#include "tests/support/support.h"

#include "core/io/little_endian.h"
#include "core/remap/rules_file.h"
#include "core/tensor/stored.h"
#include "core/text/strings.h"

#include <QDir>
#include <QProcess>

#include <nlohmann/json.hpp>

#include <fstream>

namespace ckptscope::test {

std::optional<Error> errorOf(const std::function<void()>& work)
{
    try {
        work();
    } catch (const Error& error) {
        return error;
    }
    return std::nullopt;
}

std::filesystem::path corpus(const std::string& path)
{
    return std::filesystem::path(FIXTURES_DIR) / "corpus" / path;
}

std::filesystem::path Scratch::write(const std::string& name, const std::string& bytes) const
{
    create_directories((*this / name).parent_path());
    std::ofstream(*this / name, std::ios::binary) << bytes;
    return *this / name;
}

std::filesystem::path Scratch::copy(const std::string& inCorpus, const std::string& name) const
{
    create_directories((*this / name).parent_path());
    std::filesystem::copy(corpus(inCorpus), *this / name, std::filesystem::copy_options::recursive);
    return *this / name;
}

QString Scratch::list(const std::string& folder) const
{
    const auto everything = QDir::AllEntries | QDir::Hidden | QDir::System | QDir::NoDotAndDotDot;
    return QDir((*this / folder).c_str()).entryList(everything, QDir::Name).join(' ');
}

std::string readFile(const std::filesystem::path& path)
{
    std::string bytes(file_size(path), '\0');
    std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
    return bytes;
}

Tensor floatTensor(const std::vector<float>& values, Shape shape)
{
    std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
    return storedTensor(memorySource("memory", std::move(bytes)), {DType::F32, std::move(shape)});
}

std::string bytesOf(const Recipe& tensor)
{
    std::string bytes(tensor.byteSize(), '\0');
    readSlab(tensor, 0, tensor.count(), reinterpret_cast<std::byte*>(bytes.data()));
    return bytes;
}

std::vector<float> floatsOf(const Recipe& tensor)
{
    if (tensor.dtype() != DType::F32) {
        throw std::invalid_argument("the tensor is not fp32");
    }
    std::vector<float> values(tensor.count());
    readSlab(tensor, 0, tensor.count(), reinterpret_cast<std::byte*>(values.data()));
    return values;
}

Tensor weightOf(const Checkpoint& checkpoint, const std::string& key)
{
    const auto found = std::ranges::find(checkpoint.weights(), key, &NamedTensor::key);
    if (found == checkpoint.weights().end()) {
        throw std::out_of_range("there is no " + key);
    }
    return found->tensor;
}

CheckpointPtr checkpointWith(const std::vector<NamedTensor>& weights)
{
    auto contents = std::make_shared<Contents>(Contents{.path = "test", .tree = dictNode()});
    for (const auto& [key, tensor] : weights) {
        contents->tree.children.push_back(tensorNode(key, tensor));
    }
    return std::make_shared<Checkpoint>(contents, "");
}

CheckpointPtr checkpointOf(const std::string& description, float base)
{
    std::vector<NamedTensor> weights;
    for (const std::string_view entry : split(description, ' ')) {
        if (const auto tie = split(entry, '='); tie.size() == 2) {
            weights.push_back({std::string(tie[0]), std::ranges::find(weights, tie[1], &NamedTensor::key)->tensor});
            continue;
        }
        const auto parts = split(entry, ':');
        Shape shape;
        for (const std::string_view size : split(parts.size() > 1 ? parts[1] : "2", 'x')) {
            if (!size.empty()) {
                shape.push_back(parseNatural(size).value());
            }
        }
        const std::vector<float> values(elementCount(shape), base + static_cast<float>(weights.size()));
        weights.push_back({std::string(parts[0]), floatTensor(values, shape)});
    }
    return checkpointWith(weights);
}

QString layers(const QString& keys, const std::vector<int>& numbers)
{
    QStringList all;
    for (const int number : numbers) {
        all << QString(keys).replace('#', QString::number(number));
    }
    return all.join(' ');
}

Rules rulesOf(const std::string& json)
{
    return readRules(*memorySource("rules.json", R"({"version": 1, "rules": [)" + json + "]}"));
}

Plan planOf(const QString& checkpoint, const QString& model, const QString& rules)
{
    return makePlan(checkpointOf(checkpoint.toStdString()),
                    model.isEmpty() ? nullptr : checkpointOf(model.toStdString(), 100), rulesOf(rules.toStdString()));
}

QString textOf(const Plan& plan)
{
    std::string text;
    for (const Target& target : plan.targets) {
        text += " " + target.key;
        for (const size_t source : target.sources) {
            text +=
                plan.sourceKey(source) == target.key && target.sources.size() == 1 ? "" : "<-" + plan.sourceKey(source);
        }
        text += target.status == Status::Matched ? "" : ":" + std::string(namesOf(target.status).id);
    }
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        if (plan.sources[source].targets.empty()) {
            text += (plan.sources[source].dropped ? " -" : " +") + plan.sourceKey(source);
        }
    }
    return QString::fromStdString(text).trimmed();
}

std::map<std::string, std::pair<std::string, std::string>> parseSafetensors(const std::filesystem::path& path)
{
    const std::string bytes = readFile(path);
    const auto length = loadLittle<size_t>(bytes.data());
    nlohmann::json header = nlohmann::json::parse(bytes.substr(8, length));
    header.erase("__metadata__");
    std::map<std::string, std::pair<std::string, std::string>> tensors;
    for (const auto& [key, entry] : header.items()) {
        const auto range = entry["data_offsets"].get<std::vector<size_t>>();
        tensors[key] = {entry["dtype"].get<std::string>() + " " + entry["shape"].dump(),
                        bytes.substr(8 + length + range[0], range[1] - range[0])};
    }
    return tensors;
}

Outcome runCli(const QStringList& arguments, const std::filesystem::path& folder)
{
    QProcess process;
    process.setWorkingDirectory(folder.c_str());
    process.start(CLI_PATH, arguments);
    const bool exited = process.waitForFinished() && process.exitStatus() == QProcess::NormalExit;
    return {exited ? process.exitCode() : -1, process.readAllStandardOutput(), process.readAllStandardError()};
}

} // namespace ckptscope::test
