#pragma once

#include "core/suggest/fixes/rule_writer.h"

namespace ckptscope::suggest {

/// Adds fixes one after another, and runs each to see that it loads just what its links say.
class FixBuilder {
public:
    explicit FixBuilder(const Pairing& pairing) : m_pairing(pairing), m_writer(pairing), m_plan(&pairing.plan()) {}

    const Plan& plan() const { return *m_plan; }
    /// Unset, and without effect, if the rules could not be written.
    std::optional<Fix> add(const Option& option);

private:
    std::optional<Fix> build(const Option& option);
    bool loadsAsLinked(const Plan& after, const Option& option) const;

    const Pairing& m_pairing;
    RuleWriter m_writer;
    const Plan* m_plan;
    PlanPtr m_owned;
};

} // namespace ckptscope::suggest
