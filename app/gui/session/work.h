#pragma once

#include "app/gui/document/document.h"

namespace ckptscope::gui {

/// A piece of work: both sides as they were opened, the rules and the decisions. Its file is a rules file with more in
/// it.
struct PieceOfWork {
    struct Source {
        std::filesystem::path path{};
        OpenOptions options{};
    };
    /// The path is empty where nothing is open.
    PerSide<Source> sides{};
    DecidedRules rules{};
    /// Only the damage and the failed run, which must not be forgotten when the proofs are not.
    Examined faults{};
};

constexpr std::string_view workEnding = ".ckptscope";

/// Without the sides that are not on disk.
PieceOfWork workIn(const Document& document);
/// For a file in `folder`. What lies in that folder is named from there, so that the two can move together.
std::string workText(const PieceOfWork& work, const std::filesystem::path& folder);
/// Throws an Error.
PieceOfWork readWork(const std::filesystem::path& file);
void openWork(Document& document, const PieceOfWork& work);

} // namespace ckptscope::gui
