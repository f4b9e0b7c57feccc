#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckptscope {

/// How a rule's text is read. docs/rules.md describes each.
enum class Syntax {
    Segments, ///< whole dot-separated segments, with wildcards, alternatives and indices
    Prefix,   ///< plain text at the front of a key
    Regex,    ///< RE2
};

/// Selects keys, and optionally says what they become.
class Pattern {
public:
    virtual ~Pattern() = default;

    virtual bool matches(std::string_view key) const = 0;
    /// The key with every match replaced, or nothing if there is none. Throws an Error if an index comes out
    /// negative.
    virtual std::optional<std::string> rewrite(std::string_view key) const = 0;
};

/// Throws an Error that says what is wrong with either text.
std::unique_ptr<const Pattern> compilePattern(Syntax syntax, const std::string& from, const std::string& to = {});

/// A Segments pattern whose replacement has one index that it does not capture, which counts the parts of a tensor.
class NumberingPattern : public Pattern {
public:
    virtual std::optional<std::string> rewriteNumbered(std::string_view key, int64_t number) const = 0;
};

std::unique_ptr<const NumberingPattern> compileNumberingPattern(const std::string& from, const std::string& to);

/// Several texts with what they share written once: "self_attn.(q|k|v)_proj".
std::string alternativesText(const std::vector<std::string>& parts);

/// The Segments pattern that matches `text` literally. Dots stay separators.
std::string escapePattern(std::string_view text);

} // namespace ckptscope
