#include "core/remap/effect.h"

#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {

Effect effectOf(const Plan& before, const Plan& after)
{
    Effect effect;
    if (!before.model) {
        return effect;
    }
    for (size_t i = 0; i < before.targets.size(); ++i) {
        const Status was = before.targets[i].status;
        const Status now = after.targets[i].status;
        if (was == now) {
            effect.blocked +=
                now == Status::Excluded && after.targets[i].sources.size() > before.targets[i].sources.size() ? 1 : 0;
            effect.replaced += now == Status::Matched && before.targets[i].sources != after.targets[i].sources ? 1 : 0;
        } else if (now == Status::Matched) {
            ++effect.fixed;
        } else if (now == Status::Excluded) {
            ++effect.kept;
        } else if (was == Status::Matched || now == Status::Conflict) {
            ++effect.broken;
        } else if (now == Status::ShapeMismatch) {
            ++effect.mismatched;
        }
    }
    for (size_t i = 0; i < std::min(before.sources.size(), after.sources.size()); ++i) {
        effect.placed += before.sources[i].status == Status::Unexpected &&
                                 (after.sources[i].status == Status::Matched || after.sources[i].dropped)
                             ? 1
                             : 0;
    }
    return effect;
}

std::string describe(const Effect& effect)
{
    std::string text = "fixes ";
    if (effect.fixed > 0) {
        text += counted(effect.fixed, "model key") + (effect.placed > 0 ? " and " : "");
    }
    if (effect.placed > 0) {
        text += fmt::format("{} unexpected", effect.placed);
    }
    if (effect.fixed + effect.placed == 0) {
        text += "nothing";
    }
    if (effect.kept > 0) {
        text += ", excludes " + counted(effect.kept, "model key");
    }
    if (effect.mismatched > 0) {
        text += fmt::format(", pairs {} of the wrong shape", effect.mismatched);
    }
    if (effect.blocked > 0) {
        text += fmt::format(", reaches {} that will not load", counted(effect.blocked, "excluded key"));
    }
    if (effect.replaced > 0) {
        text += fmt::format(", replaces {} that matched", effect.replaced);
    }
    return text + ", breaks " + (effect.broken > 0 ? std::to_string(effect.broken) : "none");
}

} // namespace ckptscope
