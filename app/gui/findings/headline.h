#pragma once

#include "app/gui/document/advice.h"

namespace ckptscope::gui {

/// A verdict in a few words, with the tone to say them in.
struct Headline {
    QString text{};
    const char* tone = "muted";
};

/// Green only if the export would be whole, and nothing is in doubt or left to do.
Headline headlineOf(const Advice& advice);

/// What each of the three levels of evidence has to say.
Headline namesEvidence(const Advice& advice);
Headline valuesEvidence(const Advice& advice);
Headline outputsEvidence(const Advice& advice);

} // namespace ckptscope::gui
