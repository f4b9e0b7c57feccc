#pragma once

#include "app/gui/document/advice.h"
#include "app/gui/document/picked.h"

namespace ckptscope::gui {

/// One entry of the To do list.
struct Task {
    /// In the order of the list. Those from Warning on ask for nothing.
    enum class Kind : uint8_t { Fault, Certain, Question, Unexplained, Doubt, Warning, Decided, Note };

    Kind kind = Kind::Note;
    QString title{};
    QString why{};
    /// With repeated layers folded.
    QString keys{};
    /// Into the advice's diagnosis and verdict.
    std::optional<size_t> finding{};
    const Doubt* doubt = nullptr;
    /// The rule that has caused it.
    std::optional<size_t> rule{};
    /// Where it can be seen; the row may be none.
    Side side = Side::Model;
    int row = KeyTree::none;
    bool isAlarming = false;

    bool needsAction() const { return kind < Kind::Warning; }
};

/// All that the advice has to say, each thing once. It points into the advice.
std::vector<Task> tasksOf(const Advice& advice);

/// The finding about a row's key, or about the first of a scope in which nothing loads.
std::optional<size_t> findingAbout(const Advice& advice, const Picked& picked);

} // namespace ckptscope::gui
