#pragma once

#include "core/io/way_out.h"

#include <stdexcept>
#include <string>

namespace ckptscope {

enum class ErrorKind {
    NotFound,
    Io,
    Empty,
    Truncated,
    NotACheckpoint,
    Damaged,
    Unsupported,
    LimitExceeded,
    BadArgument,
    BadRules,
    Refused,
    MasterMismatch,
};

/// A failure that a user can act on: the file at fault, the cause and the way out.
class Error : public std::runtime_error {
public:
    Error(ErrorKind kind, std::string file, std::string cause, std::string wayOut = {});
    Error(ErrorKind kind, std::string file, std::string cause, WayOut remedies);

    ErrorKind kind() const { return m_kind; }
    const std::string& file() const { return m_file; }
    const std::string& cause() const { return m_cause; }
    const WayOut& remedies() const { return m_remedies; }
    /// The remedies in plain wording, as what() has them too.
    const std::string& wayOut() const { return m_wayOut; }

    /// The file and the cause, for a list of faults.
    std::string brief() const { return m_file.empty() ? m_cause : m_file + ": " + m_cause; }

    /// The same error with `file` filled in, if the code that threw it did not know the file.
    Error in(const std::string& file) const;

private:
    ErrorKind m_kind;
    std::string m_file;
    std::string m_cause;
    WayOut m_remedies;
    std::string m_wayOut;
};

/// As what(), but with the remedies of an Error in a front end's own words.
std::string messageOf(const std::exception& failure, RemedyWording wording);

/// Not an Error: the user asked for it, so there is nothing to report.
class Cancelled : public std::exception {
public:
    const char* what() const noexcept override { return "cancelled"; }
};

Error truncated(const std::string& file, const std::string& detail);
Error damaged(const std::string& file, const std::string& detail);
Error overLimit(const std::string& file, const std::string& detail);
Error systemError(const std::string& file, const std::string& action, int errorNumber);

} // namespace ckptscope
