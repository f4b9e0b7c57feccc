#include "core/model/model.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/model/load_error/load_report.h"
#include "core/places/place.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ckptscope {
namespace {

using Keys = std::vector<std::string>;

/// The checkpoint's keys as the loader saw them, after the user's code or the loader took off or put on a prefix.
class SeenKeys {
public:
    SeenKeys(const std::vector<NamedTensor>& weights, const Keys& evidence) : m_weights(weights)
    {
        rename({}, {});
        if (evidence.empty() || knowsAny(evidence)) {
            return;
        }
        const std::string example = "." + evidence.front();
        for (const NamedTensor& weight : weights) {
            const std::string key = "." + weight.key;
            const bool isLonger = key.ends_with(example);
            if (isLonger || example.ends_with(key)) {
                isLonger ? rename(key.substr(1, key.size() - example.size()), {})
                         : rename({}, example.substr(1, example.size() - key.size()));
                if (std::ranges::all_of(evidence, [this](const std::string& each) { return find(each) != nullptr; })) {
                    return;
                }
            }
        }
        rename({}, {});
    }

    const std::vector<NamedTensor>& all() const { return m_seen; }
    const std::string& removed() const { return m_removed; }
    const std::string& added() const { return m_added; }

    const Recipe* find(const std::string& key) const
    {
        const auto found = m_byKey.find(key);
        return found == m_byKey.end() ? nullptr : found->second;
    }

    bool knowsAny(const Keys& keys) const
    {
        return std::ranges::any_of(keys, [this](const std::string& key) { return find(key) != nullptr; });
    }

private:
    void rename(std::string removed, std::string added)
    {
        m_removed = std::move(removed);
        m_added = std::move(added);
        m_seen.clear();
        m_byKey.clear();
        for (const auto& [key, tensor] : m_weights) {
            if (key.starts_with(m_removed)) {
                m_seen.push_back({m_added + key.substr(m_removed.size()), tensor});
                m_byKey.emplace(m_seen.back().key, tensor.get());
            }
        }
    }

    const std::vector<NamedTensor>& m_weights;
    std::string m_removed;
    std::string m_added;
    std::vector<NamedTensor> m_seen;
    std::unordered_map<std::string, const Recipe*> m_byKey;
};

Tensor described(DType dtype, Shape shape)
{
    return absentTensor(dtype, std::move(shape), Presence::NamesOnly, "an error message has only names and shapes");
}

/// Every way in which the text and the checkpoint disagree, or in which the text cannot tell the whole model.
Keys doubtsAbout(const LoadReport& report, const SeenKeys& seen)
{
    Keys doubts;
    const auto add = [&doubts](std::string_view what, const Keys& keys) {
        if (!keys.empty()) {
            doubts.push_back(
                fmt::format("The error may be of another checkpoint or root, as it {}: {}", what, listSome(keys, 3)));
        }
    };
    Keys absent;
    Keys present;
    Keys otherShape;
    std::ranges::copy_if(report.unexpected, std::back_inserter(absent),
                         [&](const auto& key) { return !seen.find(key); });
    std::ranges::copy_if(report.missing, std::back_inserter(present),
                         [&](const auto& key) { return seen.find(key) && !report.discardsMismatches; });
    for (const auto& [key, inCheckpoint, inModel] : report.mismatches) {
        if (const Recipe* tensor = seen.find(key); !tensor || tensor->shape() != inCheckpoint) {
            otherShape.push_back(key);
        }
    }
    add("calls keys unexpected that this one lacks", absent);
    add("calls keys missing that this one has", present);
    add("gives shapes that this one does not have", otherShape);
    if (!seen.removed().empty() || !seen.added().empty()) {
        doubts.push_back(
            fmt::format("The error names the checkpoint's keys {} '{}', so the model's are taken to be so too",
                        seen.added().empty() ? "without" : "with", seen.removed() + seen.added()));
    }
    if (report.mayBeCut) {
        doubts.emplace_back("The error may be cut off, as its last list lacks PyTorch's full stop. If so, some of the "
                            "model's keys are missing here: paste the whole message");
    }
    if (!report.coversUnexpected) {
        doubts.emplace_back(
            "The error says nothing of unexpected keys, so every key of the checkpoint counts as the model's");
    }
    if (report.isFromTransformers) {
        doubts.emplace_back("transformers renames some keys before it compares them, so keys that it does not list may "
                            "have other names in the model");
    }
    return doubts;
}

} // namespace

CheckpointPtr modelFromError(const SourcePtr& text, const CheckpointPtr& checkpoint)
{
    LoadReport report;
    try {
        report = parseLoadReport(decodeText(text->readAll(limits::textBytes)));
    } catch (const Error& error) {
        throw error.in(text->name());
    }
    if (report.empty() && report.saysAllMatched) {
        throw Error(ErrorKind::BadArgument, text->name(), "the text says that all keys matched",
                    "The checkpoint itself is then the model");
    }
    if (report.empty()) {
        throw Error(ErrorKind::NotACheckpoint, text->name(), "the text names no missing, unexpected or mismatched keys",
                    "Paste all that load_state_dict or from_pretrained printed");
    }
    // Extra state is no weight on either side.
    std::erase_if(report.missing, isExtraState);
    std::erase_if(report.unexpected, isExtraState);

    Keys evidence = report.unexpected;
    std::ranges::transform(report.mismatches, std::back_inserter(evidence), &LoadReport::Mismatch::key);
    const std::vector<NamedTensor> none;
    const SeenKeys seen(checkpoint ? checkpoint->weights() : none, evidence);
    auto contents = std::make_shared<Contents>(Contents{.path = text->name(),
                                                        .format = std::string(loadReportFormat),
                                                        .tree = dictNode(),
                                                        .files = {text},
                                                        .weightsRoot = "",
                                                        .formatId = std::string(loadReportFormatId)});
    for (const Keys& doubts : {checkpoint ? doubtsAbout(report, seen) : Keys(), report.doubts}) {
        for (const std::string& doubt : doubts) {
            contents->addDoubt(doubt);
        }
    }
    std::unordered_map<std::string_view, Shape> shapes;
    for (const auto& [key, inCheckpoint, inModel] : report.mismatches) {
        shapes.emplace(key, inModel);
    }
    std::unordered_set<std::string_view> written;
    const auto add = [&](const std::string& key, Tensor tensor) {
        if (written.insert(key).second) {
            contents->tree.children.push_back(tensorNode(key, std::move(tensor)));
        }
    };
    const std::unordered_set<std::string_view> unexpected(report.unexpected.begin(), report.unexpected.end());
    const std::unordered_set<std::string_view> missing(report.missing.begin(), report.missing.end());
    for (const auto& [key, tensor] : seen.all()) {
        if (const auto other = shapes.find(key); other != shapes.end()) {
            add(key, described(tensor->dtype(), other->second));
        } else if (!unexpected.contains(key) && !missing.contains(key)) {
            add(key, described(tensor->dtype(), tensor->shape()));
        }
    }
    for (const auto& [key, inCheckpoint, inModel] : report.mismatches) {
        add(key, described(DType::F32, inModel));
    }
    for (const std::string& key : report.missing) {
        const Recipe* discarded = unexpected.contains(key) ? seen.find(key) : nullptr;
        add(key, shapelessTensor(discarded ? std::optional(discarded->shape()) : std::nullopt));
    }
    return std::make_shared<Checkpoint>(std::move(contents), std::nullopt);
}

CheckpointPtr openModel(const std::filesystem::path& path, const OpenOptions& options, const CheckpointPtr& checkpoint)
{
    try {
        return openCheckpoint(path, options);
    } catch (const Error& error) {
        constexpr int64_t headBytes = 4096;
        std::error_code ignored;
        const bool isFile = error.kind() != ErrorKind::Io &&
                            (remotePlaceOf(path) ? !locate(path).file.empty() : is_regular_file(path, ignored));
        const SourcePtr file = isFile ? openFileAt(path) : nullptr;
        const bool isText = file && file->size() <= limits::textBytes &&
                            decodeText(file->head(headBytes)).find('\0') == std::string::npos;
        try {
            if (isText) {
                // In memory, since a log may still be growing.
                return modelFromError(memorySource(file->name(), file->readAll(limits::textBytes)), checkpoint);
            }
        } catch (const Error& textError) {
            if (textError.kind() != ErrorKind::NotACheckpoint || error.remedies().offers(Remedy::GiveKnownFormat)) {
                throw;
            }
        }
        throw;
    }
}

CheckpointPtr followCheckpoint(const CheckpointPtr& model, const CheckpointPtr& checkpoint)
{
    return isFromError(model) ? modelFromError(model->contents().files[0], checkpoint) : model;
}

} // namespace ckptscope
