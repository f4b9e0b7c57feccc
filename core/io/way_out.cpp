#include "core/io/way_out.h"

#include <algorithm>

namespace ckptscope {

std::string plainWording(Remedy remedy, const std::string& detail)
{
    switch (remedy) {
    case Remedy::Advice: break;
    case Remedy::GiveKnownFormat: return "Give a torch.save or safetensors file, a folder of shards, or a model spec";
    case Remedy::OpenAsRules: return "Open it as a rules file";
    case Remedy::ChooseStep: return "Choose another step: " + detail;
    case Remedy::OpenOtherStep: return "Or open another step: " + detail;
    case Remedy::ChooseRoot: return "Open the checkpoint with the root " + detail;
    case Remedy::NarrowRoot: return "Choose a narrower root";
    case Remedy::TakeCopies: return "You can take the 16-bit weights in place of their masters";
    case Remedy::ListEverything: return "Look at all that the file holds";
    case Remedy::ShowDifferences: return "Look at how the keys differ";
    case Remedy::CheckHealth: return "A health check names the tensors";
    case Remedy::MergeOwnPairs: return "Merge them with a merge-lora rule";
    case Remedy::MergeAnyAdapter: return "Merge it with a merge-lora rule, or export to a single file";
    case Remedy::Dequantize: return "Decode the weights with a dequantize rule";
    case Remedy::DoNotDequantize:
        return "Remove the dequantize rule, drop what stays quantized, or export to a single file";
    case Remedy::GiveModel: return "Open a model too";
    case Remedy::ChooseFormat: return "End the name in .safetensors or .pt, or choose a format";
    case Remedy::DoNotWrap: return "Leave the weights unwrapped, or end the name in .pt";
    case Remedy::DoNotRound: return "Do without the rounding, or choose another floating type";
    case Remedy::ChooseOtherType: return "Choose another floating type";
    case Remedy::KeepTypes: return "Keep the types as stored, or decode it with a dequantize rule";
    case Remedy::FillOrLeaveOut: return "Add rules for them, fill them from another file, or leave them out";
    case Remedy::FillWithValues: return "Fill from a checkpoint with values, or leave the keys out";
    case Remedy::TrustMasters: return "Go on with the masters, or take the 16-bit weights in their place";
    case Remedy::ReplaceOutput: return "Choose another name, or allow it to be replaced";
    case Remedy::Resume: return "Resume the export, which keeps what has been written";
    }
    return detail;
}

WayOut::WayOut(Remedy remedy, std::string detail) : m_remedies{{remedy, std::move(detail)}} {}

WayOut::WayOut(std::string advice)
{
    if (!advice.empty()) {
        m_remedies.emplace_back(Remedy::Advice, std::move(advice));
    }
}

WayOut WayOut::then(const WayOut& more) const
{
    WayOut both = *this;
    both.m_remedies.insert(both.m_remedies.end(), more.m_remedies.begin(), more.m_remedies.end());
    return both;
}

bool WayOut::offers(Remedy remedy) const
{
    return std::ranges::any_of(m_remedies, [remedy](const auto& each) { return each.first == remedy; });
}

std::string WayOut::text(RemedyWording wording) const
{
    std::string sentences;
    for (const auto& [remedy, detail] : m_remedies) {
        sentences += (sentences.empty() ? "" : ". ") + wording(remedy, detail);
    }
    return sentences;
}

} // namespace ckptscope
