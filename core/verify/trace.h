#pragma once

#include "core/remap/plan.h"
#include "core/text/json.h"

/// How the activations of two models compare, and where they part.
namespace ckptscope::verify {

/// By the target's modules: the source's modules that do the same work.
using ModulePairs = std::map<std::string, std::set<std::string>>;

/// Both plans are of one checkpoint: into the source, and into the target.
ModulePairs pairModules(const Plan& source, const Plan& target);

/// What went into a module of the target, or came out.
struct Sighting {
    std::string module{};
    bool isInput = false;
    double difference = 0;
    /// The same values in another order, as after a rotary permutation.
    bool isRearranged = false;
};

struct Fault {
    /// The first that differs for good. Its module is empty if only the models' outputs do.
    Sighting sighting{};
    /// Among the trace's sightings.
    size_t place = 0;
    /// The innermost module around it whose inputs agree; empty for the whole model.
    std::string module{};
};

struct Trace {
    /// In the order of execution.
    std::vector<Sighting> sightings{};
    /// Of the models' outputs, unless the run was stopped early.
    std::optional<double> difference{};
    double tolerance = 0;
    /// The outputs hardly depend on these, so what agrees later excuses nothing in them.
    std::set<std::string> faintModules{};

    /// From run_model.py's answer.
    Trace(const Json& answer, double allowed);

    /// Whether a model runs in 16 bits.
    bool isCoarse() const { return tolerance > 1e-3; }
    std::optional<Fault> firstFault() const;
    /// Sudden rises within a coarse tolerance. Each is a fault only if other rules take it away.
    std::vector<Fault> leaps() const;
    const Sighting* find(std::string_view module, bool isInput) const;

private:
    Fault faultAt(size_t place) const;
    double roundingBefore(size_t place) const;
    bool isExcused(size_t place) const;
    bool hasParts(const std::string& module) const;
};

} // namespace ckptscope::verify
