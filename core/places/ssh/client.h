#pragma once

#include "core/io/platform/piped_process.h"
#include "core/places/failure.h"

#include <memory>

/// The system's ssh, so that the user's config, jump hosts and second factor apply.
namespace ckptscope::ssh {

/// For a front end without a terminal: variables for ssh, each as NAME=VALUE, that name its SSH_ASKPASS.
void setPromptSettings(std::vector<std::string> settings);

/// `host` is a RemotePlace's store. The options go to ssh, and the command to the user's shell on the host.
std::unique_ptr<PipedProcess> start(const std::string& host, const std::vector<std::string>& options,
                                    const std::string& command);

/// Why ssh ended, from what it printed.
RemoteFailure failureOf(const std::string& host, const std::string& errors);

} // namespace ckptscope::ssh
