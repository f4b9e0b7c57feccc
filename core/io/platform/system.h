#pragma once

#include <cstdio>
#include <filesystem>

/// Small questions for the operating system.
namespace ckptscope {

/// Those that this process may run on. A job on a cluster is often given a few of the node's cores.
unsigned usableCores();
bool isTerminal(std::FILE* stream);
std::filesystem::path programPath();
/// Throws an Error about `target` unless this user may create files in `folder`.
void requireWritable(const std::filesystem::path& folder, const std::filesystem::path& target);

struct LoadedSymbol {
    /// Null if it did not load.
    void* address = nullptr;
    std::string failure{};
};
/// The library stays loaded.
LoadedSymbol loadSymbol(const std::filesystem::path& library, const char* name);

} // namespace ckptscope
