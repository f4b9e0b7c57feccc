#pragma once

#include "core/remap/rules/working_set.h"

/// The released names of WorkingSet and of what goes with it.
namespace ckptscope::apply {

class Bench : public WorkingSet {
public:
    using WorkingSet::WorkingSet;

    void spoil(Item& item, const std::string& why) { makeUnreadable(item, why); }
};

Item outsider(Stage::Kind kind, const std::string& key, const Tensor& tensor);
void runMaps(const Rules& rules, size_t first, size_t end, Bench& bench);

void run(const MapRule& rule, Bench& bench);
void run(const DropRule& rule, Bench& bench);
void run(const KeepRule& rule, Bench& bench);
void run(const ScopeMapRule& rule, Bench& bench);
void run(const SplitRule& rule, Bench& bench);
void run(const JoinRule& rule, Bench& bench);
void run(const TransformRule& rule, Bench& bench);
void run(const MergeLoraRule& rule, Bench& bench);
void run(const DequantizeRule& rule, Bench& bench);
void run(const CustomRule& rule, Bench& bench);

} // namespace ckptscope::apply
