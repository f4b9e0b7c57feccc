#pragma once

#include <re2/re2.h>

#include <string>
#include <string_view>
#include <vector>

/// Reading what loaders print.
namespace ckptscope::loadlog {

/// Latin-1, so that a stray byte in a log cannot stop a match.
class Regex : public RE2 {
public:
    explicit Regex(const std::string& pattern) : RE2(pattern, RE2::Latin1) {}
};

/// The list of keys that starts there, however it is written. Throws an Error if it is cut off.
std::vector<std::string> keyListAt(std::string_view text, size_t start);

} // namespace ckptscope::loadlog
