#pragma once

#include "core/remap/plan.h"
#include "core/values/slabs.h"

#include <array>

/// Whether a plan's rules give the model's own values.
namespace ckptscope {

/// From the best to the worst.
enum class Support : uint8_t { Exact, Close, NameOnly, Unexplained };

constexpr std::array allSupports{Support::Exact, Support::Close, Support::NameOnly, Support::Unexplained};

/// As in JSON: "name_only".
std::string_view idOf(Support support);
/// "by name only".
std::string_view labelOf(Support support);

struct KeyCheck {
    Support support = Support::Unexplained;
    /// The root mean square of the differences, over the spread of the model's values. Set unless no values were
    /// compared.
    std::optional<double> distance{};
    /// Why it is no better.
    std::string why{};
    /// Where the values simply differ: that root mean square over the model's own, and not over their spread.
    std::optional<double> relative{};

    bool isProven() const { return support <= Support::Close; }
};

using KeyChecks = std::vector<KeyCheck>;

struct ValueOptions {
    /// Otherwise a few hundred values of each tensor are read.
    bool thorough = false;
    Work work{};
};

/// Parallel to the plan's targets. The plan has a model.
KeyChecks checkValues(const Plan& plan, const ValueOptions& options = {});

} // namespace ckptscope
