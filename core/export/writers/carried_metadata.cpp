#include "core/export/writers/carried_metadata.h"

#include "core/export/key_changes.h"
#include "core/formats/safetensors/safetensors.h"
#include "core/text/strings.h"
#include "core/text/wording.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <unordered_map>

namespace ckptscope {
namespace {

/// What an entry speaks of, which decides when it stops being true.
enum class Subject { Bytes, Framework, Quantization, AdapterSettings, Training, Types, Architecture, Other };

Subject subjectOf(const std::string& name)
{
    // The first that matches counts. kohya's ss_* hashes are of the base model, and its sshs_* ones of this file.
    static const std::array<std::pair<RE2, Subject>, 8> patterns{{
        {"format", Subject::Framework},
        {"ss_network_.*", Subject::AdapterSettings},
        {"ss_.*", Subject::Training},
        {R"((.*[._-])?(hash|sha\d+|md5|crc\d*|blake\d|checksum|digest)(sum|es)?([._-].*)?|total_size|dcp_.*)",
         Subject::Bytes},
        {".*quant.*|tensor_names", Subject::Quantization},
        {"(.*[._-])?(lora|lycoris|peft|adapter|alpha|rank)([._-].*)?|r|target_modules", Subject::AdapterSettings},
        {".*(dtype|precision).*", Subject::Types},
        {"(.*[._-])?(config|architecture|implementation)", Subject::Architecture},
    }};
    const std::string lower = lowerCase(name);
    const auto* found =
        std::ranges::find_if(patterns, [&](const auto& each) { return RE2::FullMatch(lower, each.first); });
    return found == patterns.end() ? Subject::Other : found->second;
}

/// In their order. An entry on which shards disagree is about one shard, and is left out.
std::vector<std::pair<std::string, std::string>> metadataEntries(const Contents& contents)
{
    std::vector<std::pair<std::string, std::string>> entries;
    std::unordered_map<std::string, std::optional<std::string>> agreed;
    for (const SourcePtr& file : contents.files) {
        const bool mayHaveAny = contents.files.size() == 1 || file->name().ends_with(".safetensors");
        if (!mayHaveAny || !looksLikeSafetensors(file->head(16))) {
            continue;
        }
        const Json metadata = readSafetensorsFile(file, true).metadata;
        if (!metadata.is_object()) {
            continue;
        }
        for (const auto& [name, value] : metadata.items()) {
            const std::string text = value.is_string() ? value.get<std::string>() : inlineJson(value);
            if (const auto [known, isNew] = agreed.emplace(name, text); isNew) {
                entries.emplace_back(name, text);
            } else if (known->second != text) {
                known->second.reset();
            }
        }
    }
    std::erase_if(entries, [&agreed](const auto& entry) { return !agreed[entry.first]; });
    return entries;
}

enum class Fate {
    Holds,
    Lapses,   ///< it is no longer true, and no loader needs it
    IsMissed, ///< it is no longer true as it stands, and a loader needs its like
};

class MetadataJudge {
public:
    MetadataJudge(const Plan& plan, const Selection& selection)
        : m_plan(plan), m_isMerged(hasApplied<MergeLoraRule>(plan)), m_isDequantized(hasApplied<DequantizeRule>(plan))
    {
        for (const auto& [key, tensor] : plan.checkpoint->weights()) {
            m_before.emplace(key, tensor.get());
        }
        for (const auto& [key, tensor, dtype] : selection.tensors) {
            m_after.emplace(key, tensor.get());
            m_isCast |= dtype != tensor->dtype();
            m_isFloat8Cast |= dtype != tensor->dtype() && isFloat8(tensor->dtype());
        }
        m_isRenamed = std::ranges::any_of(plan.targets, [&](const Target& target) {
            const auto before = m_before.find(target.key);
            return target.status == Status::Matched && !target.sources.empty() &&
                   (before == m_before.end() || plan.sourceKey(target.sources[0]) != target.key ||
                    before->second->shape() != target.tensor->shape());
        });
    }

    Fate fateOf(const std::string& name, const std::string& text) const
    {
        const auto holdsIf = [](bool holds, Fate otherwise = Fate::Lapses) { return holds ? Fate::Holds : otherwise; };
        if (isTie(name, text)) {
            return holdsIf(m_after.contains(name) && m_after.contains(text) && m_after.at(name) == m_after.at(text));
        }
        if (isAboutTensor(name)) {
            const bool isSame =
                m_after.contains(name) && m_before.contains(name) && m_after.at(name) == m_before.at(name);
            return holdsIf(isSame && !m_isCast);
        }
        switch (subjectOf(name)) {
        case Subject::Bytes: return Fate::Lapses;
        // These loaders go by it to tell whether kernels need transposing.
        case Subject::Framework: return text == "tf" || text == "flax" || text == "mlx" ? Fate::IsMissed : Fate::Lapses;
        case Subject::Quantization:
            return m_isDequantized ? Fate::Lapses : holdsIf(!m_isRenamed && !m_isFloat8Cast, Fate::IsMissed);
        case Subject::AdapterSettings: return m_isMerged ? Fate::Lapses : holdsIf(!m_isRenamed, Fate::IsMissed);
        case Subject::Training: return holdsIf(!m_isMerged);
        case Subject::Types: return holdsIf(!m_isCast && !m_isDequantized);
        case Subject::Architecture: {
            if (m_isMerged && contains(lowerCase(text), "lora")) {
                return Fate::Lapses;
            }
            const KeyChanges changes = keyChangesOf(m_plan, {});
            return holdsIf(changes.layout.empty() && changes.vocabularies.empty(), Fate::IsMissed);
        }
        case Subject::Other: break;
        }
        return Fate::Holds;
    }

    bool affectsLoading(const std::string& name, const std::string& text) const
    {
        const Subject subject = subjectOf(name);
        return !isTie(name, text) && (subject == Subject::Quantization || subject == Subject::AdapterSettings ||
                                      subject == Subject::Architecture);
    }

private:
    /// `save_model` records a tied name with the key that holds its values, and any such entry is read as one.
    bool isTie(const std::string& name, const std::string& text) const
    {
        return name != "format" && (m_before.contains(text) || m_after.contains(text));
    }

    bool isAboutTensor(const std::string& name) const { return m_before.contains(name) && name != "format"; }

    const Plan& m_plan;
    std::unordered_map<std::string_view, const Recipe*> m_before;
    std::unordered_map<std::string_view, const Recipe*> m_after;
    bool m_isMerged;
    bool m_isDequantized;
    bool m_isCast = false;
    bool m_isFloat8Cast = false;
    /// Or reshaped.
    bool m_isRenamed = false;
};

} // namespace

Json carriedMetadata(const Plan& plan, Selection& selection)
{
    const MetadataJudge judge(plan, selection);
    Json carried = Json::object();
    std::vector<std::string> missed;
    for (const auto& [name, text] : metadataEntries(plan.checkpoint->contents())) {
        if (const Fate fate = judge.fateOf(name, text); fate == Fate::Holds) {
            appendMember(carried, name, text);
        } else if (fate == Fate::IsMissed) {
            missed.push_back(name);
        }
    }
    if (!missed.empty()) {
        selection.warnings.push_back(
            "Metadata that affects loading is lost, since it does not fit the new keys or types: " + listSome(missed));
    }
    return carried;
}

void warnOfMetadataLostInTorch(const Plan& plan, Selection& selection)
{
    const MetadataJudge judge(plan, selection);
    std::vector<std::string> lost;
    for (const auto& [name, text] : metadataEntries(plan.checkpoint->contents())) {
        if (judge.affectsLoading(name, text) && judge.fateOf(name, text) != Fate::Lapses) {
            lost.push_back(name);
        }
    }
    if (!lost.empty()) {
        selection.warnings.push_back(
            fmt::format("Metadata that affects loading is lost, since only a .safetensors file has a place for it: {}",
                        listSome(lost)));
    }
}

} // namespace ckptscope
