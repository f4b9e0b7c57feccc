#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ckptscope {

/// What a user can do about an Error. A command line names its flags for it, and a window its controls.
enum class Remedy : uint8_t {
    Advice, ///< holds in every front end; the detail is its sentence

    // Opening
    GiveKnownFormat,
    OpenAsRules,
    ChooseStep,    ///< the detail lists the steps
    OpenOtherStep, ///< likewise
    ChooseRoot,    ///< the detail is the root
    NarrowRoot,
    TakeCopies, ///< the 16-bit weights, in place of their masters

    // Looking closer
    ListEverything,
    ShowDifferences,
    CheckHealth,

    // Rules
    MergeOwnPairs,
    MergeAnyAdapter,
    Dequantize,
    DoNotDequantize,

    // Exporting
    GiveModel,
    ChooseFormat,
    DoNotWrap,
    DoNotRound,
    ChooseOtherType,
    KeepTypes,
    FillOrLeaveOut,
    FillWithValues,
    TrustMasters,
    ReplaceOutput,
    Resume,
};

/// A remedy as a sentence, without its full stop.
using RemedyWording = std::string (*)(Remedy remedy, const std::string& detail);
/// Names neither a flag nor a control.
std::string plainWording(Remedy remedy, const std::string& detail);

/// Remedies, in the order in which they are offered.
class WayOut {
public:
    WayOut() = default;
    WayOut(Remedy remedy, std::string detail = {});
    explicit WayOut(std::string advice);

    WayOut then(const WayOut& more) const;
    WayOut then(std::string advice) const { return then(WayOut(std::move(advice))); }

    bool offers(Remedy remedy) const;
    /// Without the last full stop; empty if there is no remedy.
    std::string text(RemedyWording wording) const;

private:
    std::vector<std::pair<Remedy, std::string>> m_remedies;
};

} // namespace ckptscope
