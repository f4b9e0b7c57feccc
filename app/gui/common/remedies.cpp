#include "app/gui/common/remedies.h"

#include "app/gui/common/text.h"

namespace ckptscope::gui {

std::string withControls(Remedy remedy, const std::string& detail)
{
    switch (remedy) {
    case Remedy::OpenAsRules: return "Open it from the Rules menu";
    case Remedy::TakeCopies:
        return "You can take the 16-bit weights by switching off Use fp32 Master Weights in the File menu";
    case Remedy::TrustMasters: return "Go on with the masters above, or switch them off in the File menu";
    case Remedy::ListEverything: return "Metadata, under Inspect, shows what else it holds";
    case Remedy::ShowDifferences: return "The To do list explains the differences";
    case Remedy::CheckHealth: return "File ▸ Check for Damage names the tensors";
    case Remedy::MergeOwnPairs: return "Merge them with Rules ▸ Merge LoRA Pairs in the Checkpoint";
    case Remedy::MergeAnyAdapter: return "Merge it from the Rules menu, or export to a single file";
    case Remedy::Dequantize: return "Decode the weights with Rules ▸ Dequantize";
    case Remedy::KeepTypes: return "Set the floating type to “As stored”, or decode it with Rules ▸ Dequantize";
    case Remedy::FillOrLeaveOut: return "Add rules for them, or fill them or leave them out under “Unresolved keys”";
    case Remedy::ReplaceOutput: return "Choose another name, or tick “Replace the existing output”";
    case Remedy::Resume: return "Export again with “Resume” ticked, which keeps what has been written";
    default: return plainWording(remedy, detail);
    }
}

QString failureText(const std::exception& failure)
{
    return shown(messageOf(failure, withControls));
}

} // namespace ckptscope::gui
