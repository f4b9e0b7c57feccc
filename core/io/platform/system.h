#pragma once

#include <cstdio>
#include <filesystem>

/// Small questions for the operating system.
namespace ckptscope {

/// Those that this process may run on. A job on a cluster is often given a few of the node's cores.
unsigned usableCores();
/// How many files and sockets it may have open.
size_t descriptorLimit() noexcept;
bool isTerminal(std::FILE* stream);
std::filesystem::path programPath();
/// It changes when the parent ends.
int parentProcess();
/// Empty if it is not set.
std::string environmentVariable(const char* name);
/// For a thread that outlives pieces of work, and must not take the signals that they wait for.
void blockSignalsInThisThread();
/// Throws an Error about `target` unless this user may create files in `folder`.
void requireWritable(const std::filesystem::path& folder, const std::filesystem::path& target);

/// A new folder among the system's temporary files, which only this user can read. It is removed when this ends.
class TemporaryFolder {
public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    std::filesystem::path operator/(const std::string& name) const { return m_path / name; }

private:
    std::filesystem::path m_path;
};

struct LoadedSymbol {
    /// Null if it did not load.
    void* address = nullptr;
    std::string failure{};
};
/// The library stays loaded.
LoadedSymbol loadSymbol(const std::filesystem::path& library, const char* name);

} // namespace ckptscope
