#pragma once

#include <map>
#include <string>

namespace ckptscope::s3 {

struct Keys {
    /// Empty for a request that is not signed.
    std::string id{};
    std::string secret{};
    std::string sessionToken{};
    /// Whether a program gave them, for a while only.
    bool expire = false;
};

/// The AWS variables, and behind them the chosen profile of the user's config and credentials files.
class Profile {
public:
    /// Throws an Error if AWS_PROFILE names one that is absent.
    Profile();

    std::string region() const;
    /// Empty for AWS itself.
    std::string endpoint() const;
    /// "path", "virtual", or else unset.
    std::string addressingStyle() const { return setting("addressing_style"); }
    Keys keys() const;
    /// Whatever the AWS command finds, which includes the role of an instance. Empty if it is absent or finds none.
    static Keys keysOfAwsCommand();

private:
    std::string setting(const std::string& name) const;

    std::string m_name;
    std::map<std::string, std::string> m_settings;
};

} // namespace ckptscope::s3
