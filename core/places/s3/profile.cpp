#include "core/places/s3/profile.h"

#include "core/io/error.h"
#include "core/io/platform/local_file.h"
#include "core/io/platform/piped_process.h"
#include "core/io/platform/system.h"
#include "core/places/failure.h"
#include "core/text/json.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"

#include <fmt/format.h>

namespace ckptscope::s3 {
namespace {

std::string firstVariableOf(std::initializer_list<const char*> names, const std::string& otherwise)
{
    for (const char* name : names) {
        if (const std::string value = environmentVariable(name); !trimmed(value).empty()) {
            return std::string(trimmed(value));
        }
    }
    return otherwise;
}

/// Adds the settings of a section, and returns whether there is one. Those nested under a service count only for S3.
bool addSection(const char* variable, const char* usualName, const std::string& section,
                std::map<std::string, std::string>& settings)
{
    std::string path = firstVariableOf({variable}, fmt::format("~/.aws/{}", usualName));
    path = path.starts_with("~/") ? environmentVariable("HOME") + path.substr(1) : path;
    if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) {
        return false;
    }
    const std::string text = decodeText(openLocalFile(path)->readAll(limits::replyBytes));
    bool isFound = false;
    bool isInside = false;
    std::string service;
    for (const std::string_view whole : split(text, '\n')) {
        const std::string_view line = trimmed(whole);
        if (line.starts_with('[')) {
            isInside = trimmed(line.substr(1, line.find(']') - 1)) == section;
            isFound = isFound || isInside;
        } else if (const size_t equals = line.find('=');
                   isInside && equals != std::string_view::npos && !line.starts_with('#') && !line.starts_with(';')) {
            const std::string name = lowerCase(trimmed(line.substr(0, equals)));
            const std::string_view value = trimmed(line.substr(equals + 1));
            if (line.data() == whole.data()) {
                service = value.empty() ? name : "";
            }
            if (service.empty() || service == "s3") {
                settings[name] = value;
            }
        }
    }
    return isFound;
}

/// The output of a credential_process. Nothing of it may reach a message.
Keys keysIn(const Captured& process)
{
    const Json json = process.exitCode == 0 ? Json::parse(process.output, nullptr, false) : Json();
    const auto text = [&json](const char* name) {
        return member(json, name).is_string() ? member(json, name).get<std::string>() : "";
    };
    return {text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken"), !text("Expiration").empty()};
}

} // namespace

Profile::Profile() : m_name(firstVariableOf({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}, "default"))
{
    const auto addConfig = [this](const std::string& section) {
        return addSection("AWS_CONFIG_FILE", "config", section, m_settings);
    };
    const bool isConfigured = addConfig("profile " + m_name) || (m_name == "default" && addConfig(m_name));
    addConfig("services " + setting("services"));
    if (!addSection("AWS_SHARED_CREDENTIALS_FILE", "credentials", m_name, m_settings) && !isConfigured &&
        m_name != "default") {
        throw Error(ErrorKind::BadArgument, {}, fmt::format("there is no AWS profile '{}'", m_name),
                    "Check AWS_PROFILE against ~/.aws/config and ~/.aws/credentials");
    }
}

std::string Profile::region() const
{
    return firstVariableOf({"AWS_REGION", "AWS_DEFAULT_REGION"},
                           setting("region").empty() ? "us-east-1" : setting("region"));
}

std::string Profile::endpoint() const
{
    std::string url = firstVariableOf({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, setting("endpoint_url"));
    url.erase(url.find_last_not_of('/') + 1);
    return url.empty() || contains(url, "://") ? url : "https://" + url;
}

Keys Profile::keys() const
{
    Keys keys{firstVariableOf({"AWS_ACCESS_KEY_ID"}, {}), firstVariableOf({"AWS_SECRET_ACCESS_KEY"}, {}),
              firstVariableOf({"AWS_SESSION_TOKEN"}, {})};
    if (!keys.id.empty()) {
        return keys;
    }
    if (!setting("role_arn").empty() || !setting("sso_account_id").empty()) {
        if (keys = keysOfAwsCommand(); keys.id.empty()) {
            throw RemoteFailure(
                {},
                fmt::format("the AWS profile '{}' takes a role or SSO, and the aws command gave no keys for it",
                            m_name),
                "Install version 2 of the AWS command line, and log in with `aws sso login` if that applies");
        }
        return keys;
    }
    if (setting("aws_access_key_id").empty() && !setting("credential_process").empty()) {
        if (keys = keysIn(runCapturing({"sh", "-c", setting("credential_process")})); keys.id.empty()) {
            throw RemoteFailure({}, fmt::format("the credential_process of the AWS profile '{}' gave no keys", m_name),
                                "Run it yourself to see why");
        }
        return keys;
    }
    return {setting("aws_access_key_id"), setting("aws_secret_access_key"), setting("aws_session_token")};
}

Keys Profile::keysOfAwsCommand()
{
    try {
        return keysIn(runCapturing({"aws", "configure", "export-credentials", "--format", "process"}));
    } catch (const Error&) {
        return {};
    }
}

std::string Profile::setting(const std::string& name) const
{
    const auto found = m_settings.find(name);
    return found == m_settings.end() ? "" : found->second;
}

} // namespace ckptscope::s3
