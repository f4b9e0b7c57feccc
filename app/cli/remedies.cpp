#include "app/cli/remedies.h"

#include "core/io/error.h"

namespace ckptscope::cli {

std::string withFlags(Remedy remedy, const std::string& detail)
{
    switch (remedy) {
    case Remedy::Advice:
    case Remedy::GiveKnownFormat: break;
    case Remedy::OpenAsRules: return "Give a rules file with --rules";
    case Remedy::ChooseStep: return "Choose another with --step: " + detail;
    case Remedy::OpenOtherStep: return "Or open another step with --step: " + detail;
    case Remedy::ChooseRoot: return "Give --root " + detail;
    case Remedy::NarrowRoot: return "Choose a narrower root with --root";
    case Remedy::TakeCopies: return "You can take the 16-bit weights with --no-masters";
    case Remedy::ListEverything: return "`ckptscope ls --all` shows all that it holds";
    case Remedy::ShowDifferences: return "`ckptscope diff` shows the differences";
    case Remedy::CheckHealth: return "`ckptscope check` names the tensors";
    case Remedy::MergeOwnPairs: return "Merge them with --lora-alpha or a merge-lora rule";
    case Remedy::MergeAnyAdapter: return "Merge it with --lora-alpha or --merge-lora, or export to a single file";
    case Remedy::Dequantize: return "Decode the weights with --dequantize or a dequantize rule";
    case Remedy::DoNotDequantize:
        return "Leave out --dequantize, drop what stays quantized, or export to a single file";
    case Remedy::GiveModel: return "Give one with --model";
    case Remedy::ChooseFormat: return "End the name in .safetensors or .pt, or give --format";
    case Remedy::DoNotWrap: return "Leave out --wrap, or end the name in .pt";
    case Remedy::DoNotRound: return "Leave out --round-to-bf16, or choose another --dtype";
    case Remedy::ChooseOtherType: return "Choose another --dtype";
    case Remedy::KeepTypes: return "Copy it as it is with --dtype keep, or decode it with --dequantize";
    case Remedy::FillOrLeaveOut:
        return "Add rules for them, supply them with --fill model or --fill FILE, or leave them out with "
               "--allow-partial";
    case Remedy::FillWithValues: return "Fill from a checkpoint with values, or use --allow-partial";
    case Remedy::TrustMasters: return "Go on with the masters by --trust-masters, or take the copies by --no-masters";
    case Remedy::ReplaceOutput: return "Choose another name, replace it with --force, or leave it with --skip-existing";
    case Remedy::Resume: return "Run the export again with --resume, which keeps what has been written";
    }
    return plainWording(remedy, detail);
}

Json errorJson(const std::exception& failure)
{
    const auto* error = dynamic_cast<const Error*>(&failure);
    return {{"file", error ? error->file() : ""},
            {"cause", error ? error->cause() : failure.what()},
            {"way_out", error ? error->remedies().text(withFlags) : ""},
            {"is_absent", error && error->kind() == ErrorKind::NotFound}};
}

} // namespace ckptscope::cli
