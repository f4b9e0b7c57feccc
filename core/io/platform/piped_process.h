#pragma once

#include "core/io/platform/descriptor.h"

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ckptscope {

/// A program whose input and output are ours, and which may still ask for a password on the terminal. One thread may
/// send while another receives. It is ended when this ends.
class PipedProcess {
public:
    /// Each setting is NAME=VALUE.
    explicit PipedProcess(const std::vector<std::string>& arguments, const std::vector<std::string>& settings = {});
    PipedProcess(const PipedProcess&) = delete;
    PipedProcess& operator=(const PipedProcess&) = delete;
    ~PipedProcess();

    /// Does nothing once the program has stopped reading.
    void send(std::string_view bytes) const;
    void closeInput() const;
    /// Ends both directions, which wakes whoever waits.
    void hangUp() const;
    /// How many bytes came: 0 at the end, and unset if none came in time.
    std::optional<size_t> receive(std::span<char> out, std::chrono::milliseconds patience);

    /// The end of its standard error so far. Only for the thread that receives.
    const std::string& errors() const { return m_errors; }
    /// After the end of its output.
    int exitCode();

private:
    bool collectErrors();

    Descriptor m_socket;
    Descriptor m_errorPipe;
    pid_t m_child = 0;
    std::optional<int> m_exitCode;
    std::string m_errors;
};

struct Captured {
    int exitCode = 0;
    std::string output{};
    std::string errors{};
};

/// Runs a program that reads all of its input before it says much. Throws Cancelled on the thread's stop.
Captured runCapturing(const std::vector<std::string>& arguments, std::string_view input = {});

} // namespace ckptscope
