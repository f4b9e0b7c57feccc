#include "core/compat/bench.h"

#include "core/remap/rules/kinds.h"

namespace ckptscope::apply {

namespace {

void runAnyKind(const Rule& rule, Bench& bench)
{
    kindOf(rule).run(rule.action, bench);
}

} // namespace

Item outsider(Stage::Kind kind, const std::string& key, const Tensor& tensor)
{
    return externalItem(kind, key, tensor);
}

void runMaps(const Rules& rules, size_t first, size_t end, Bench& bench)
{
    runMaps(rules, first, end, static_cast<WorkingSet&>(bench));
}

void run(const MapRule& rule, Bench& bench)
{
    runAnyKind({rule}, bench);
}

void run(const DropRule& rule, Bench& bench)
{
    runAnyKind({rule}, bench);
}

void run(const KeepRule& rule, Bench& bench)
{
    runAnyKind({rule}, bench);
}

void run(const ScopeMapRule& rule, Bench& bench)
{
    runAnyKind({rule}, bench);
}

void run(const SplitRule& rule, Bench& bench)
{
    runAnyKind({rule}, bench);
}

void run(const JoinRule& rule, Bench& bench)
{
    runAnyKind({rule}, bench);
}

void run(const TransformRule& rule, Bench& bench)
{
    runAnyKind({rule}, bench);
}

void run(const MergeLoraRule& rule, Bench& bench)
{
    runAnyKind({rule}, bench);
}

void run(const DequantizeRule& rule, Bench& bench)
{
    runAnyKind({rule}, bench);
}

void run(const CustomRule& rule, Bench& bench)
{
    runAnyKind({rule}, bench);
}

} // namespace ckptscope::apply
