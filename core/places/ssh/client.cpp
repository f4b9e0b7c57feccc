#include "core/places/ssh/client.h"

#include "core/io/error.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace ckptscope::ssh {
namespace {

std::vector<std::string>& promptSettings()
{
    static std::vector<std::string> settings;
    return settings;
}

} // namespace

void setPromptSettings(std::vector<std::string> settings)
{
    promptSettings() = std::move(settings);
}

std::unique_ptr<PipedProcess> start(const std::string& host, const std::vector<std::string>& options,
                                    const std::string& command)
{
    // What a config sets up for a login would be in the way here. Host keys are checked as the config says.
    std::vector<std::string> arguments{"ssh",
                                       "-T",
                                       "-x",
                                       "-oClearAllForwardings=yes",
                                       "-oPermitLocalCommand=no",
                                       "-oRemoteCommand=none",
                                       fmt::format("-oConnectTimeout={}", networkPatience().count()),
                                       fmt::format("-oServerAliveInterval={}", networkPatience().count())};
    arguments.insert(arguments.end(), options.begin(), options.end());
    std::string name = host;
    if (std::string port; RE2::FullMatch(host, R"((.*):(\d+))", &name, &port)) {
        arguments.insert(arguments.end(), {"-p", port});
    }
    std::erase_if(name, [](char letter) { return letter == '[' || letter == ']'; });
    arguments.insert(arguments.end(), {"--", name, command});
    try {
        return std::make_unique<PipedProcess>(arguments, promptSettings());
    } catch (const Error& error) {
        throw RemoteFailure("ssh://" + host, "the program ssh did not start: " + error.cause(),
                            "Install OpenSSH's client");
    }
}

RemoteFailure failureOf(const std::string& host, const std::string& errors)
{
    const std::string place = "ssh://" + host;
    if (contains(errors, "IDENTIFICATION HAS CHANGED")) {
        return {place, "the host's key is not the one that is known for it",
                "Ask its administrators why, before you change known_hosts"};
    }
    if (contains(errors, "Host key verification failed")) {
        return {place, "the host's key is not known, and was not accepted",
                "Connect once with ssh in a terminal, and check the fingerprint"};
    }
    if (contains(errors, "subsystem request failed")) {
        return {place, "the host offers no SFTP",
                "Use the cluster's node for data transfers, or ask its administrators"};
    }
    // A banner may come first, and a jump host's failure is followed by a line that says little.
    std::string_view said;
    for (const std::string_view line : split(errors, '\n')) {
        said = trimmed(line).empty() || (!said.empty() && contains(line, "UNKNOWN port")) ? said : trimmed(line);
    }
    said.remove_suffix(said.ends_with('.') ? 1 : 0);
    return {place, said.empty() ? "ssh ended without a word" : fmt::format("ssh failed with \"{}\"", said),
            "Check that ssh reaches the host from a terminal"};
}

} // namespace ckptscope::ssh
