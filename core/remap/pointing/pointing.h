#pragma once

#include "core/remap/effect.h"

/// Turns pointing at rows into rules.
namespace ckptscope {

/// A scope or a key, by the name that its own side gives it.
struct Pointee {
    std::string path{};
    bool isKey = false;

    bool operator==(const Pointee&) const = default;
};

/// What the rules have made of a checkpoint's scope or key, since a new rule acts on their output. Unset if they
/// have removed its keys, or made them share a name with others.
std::optional<std::string> currentPath(const Plan& plan, const Pointee& source);

enum class Reach { General, Scope, Key, Layers };

struct MappingRequest {
    Pointee source{};
    Pointee target{};
    /// If unset, it copies when the source already loads somewhere.
    std::optional<bool> copy{};
    /// If unset, it replaces when the target already has a source.
    std::optional<bool> replace{};
};

struct Proposal {
    Reach reach = Reach::General;
    /// To be appended to the plan's rules.
    MapRule rule{};
    Effect effect{};
};

/// The ways to map one onto the other, from the widest to the narrowest. Empty if it is already there,
/// or if a key meets a scope.
/// The general rule is the shortest of those that break the fewest keys, fix the most and touch the fewest.
std::vector<Proposal> proposeMappings(const Plan& plan, MappingRequest request);

/// For the same scope or key in several layers: moves just those, as `like` copies and replaces.
std::optional<Proposal> proposeForLayers(const Plan& plan, const std::vector<Pointee>& sources,
                                         const std::vector<Pointee>& targets, const MapRule& like);
/// What currentPath gives for each; empty if it gives nothing for one.
std::vector<std::string> currentPaths(const Plan& plan, const std::vector<Pointee>& sources);

/// Where a new merge-lora belongs: before any renaming, but after float8 weights have their scales.
size_t placeForMerge(const Rules& rules);

/// The rules with a drop of these checkpoint keys added. It goes in front, where they still have their own names.
Rules withDrop(Rules rules, const Pointee& source, bool allLayers);
Rules withDrop(Rules rules, const std::string& pattern);
Rules withKeep(Rules rules, const std::string& pattern);
Rules withKeep(Rules rules, const Pointee& target, bool allLayers);

} // namespace ckptscope
