#pragma once

#include "core/verify/alternatives.h"
#include "core/verify/live_model.h"
#include "core/verify/trace.h"

namespace ckptscope::verify {

/// Runs the target with one set of rules after another, and loads only the tensors that differ each time.
class Mender {
public:
    Mender(LiveModel& model, const Plan& source, double tolerance)
        : m_model(model), m_source(source), m_tolerance(tolerance)
    {
    }

    void load(const Plan& plan, std::string_view scope = {});
    Trace run(const Plan& plan);

    struct Mend {
        std::string cause;
        Plan plan;
    };
    /// The first alternative with which the fault's sighting agrees, in every layer unless that does harm.
    std::optional<Mend> mend(const Plan& plan, const Trace& trace, const Fault& fault);

    void setFaintModules(std::set<std::string> modules) { m_faintModules = std::move(modules); }
    int64_t runs() const { return m_runs; }

private:
    Trace compare(const Plan& plan, const Sighting* until);
    bool mends(const Plan& plan, const Alternative& alternative, const Fault& fault, std::string_view scope);

    LiveModel& m_model;
    const Plan& m_source;
    double m_tolerance;
    /// By key: how the tensor that is loaded was made.
    std::map<std::string, std::string> m_loaded;
    std::set<std::string> m_faintModules;
    int64_t m_runs = 0;
};

/// The matched targets in a scope that had a part in the run before the fault, with the latest last.
std::vector<size_t> targetsBefore(const Plan& plan, const Trace& trace, const Fault& fault, std::string_view scope);

} // namespace ckptscope::verify
