#include "core/io/error.h"

#include <re2/re2.h>

#include <cerrno>
#include <system_error>

namespace ckptscope {
namespace {

/// A message may repeat what the user wrote, and a URL may carry a password or a signature.
std::string withoutSecrets(std::string text)
{
    if (text.find("://") != std::string::npos) {
        static const RE2 password(R"((?i)(https?://)[^/\s]*@)", RE2::Latin1);
        static const RE2 query(R"((?i)(https?://[^\s?'"]*)\?[^\s'"]*)", RE2::Latin1);
        RE2::GlobalReplace(&text, password, "\\1");
        RE2::GlobalReplace(&text, query, "\\1");
    }
    return text;
}

std::string compose(const std::string& file, const std::string& cause, const std::string& wayOut)
{
    std::string text = (file.empty() ? "" : file + ": ") + cause + "." + (wayOut.empty() ? "" : " " + wayOut + ".");
    // what() would end there.
    std::string whole;
    for (const char letter : text) {
        whole += letter == '\0' ? std::string_view("\\x00") : std::string_view(&letter, 1);
    }
    return whole;
}

std::string wayOutOf(int errorNumber)
{
    switch (errorNumber) {
    case ENOENT:
    case ENOTDIR: return "Check the path";
    case ENAMETOOLONG: return "Choose a shorter name";
    case EACCES:
    case EPERM:
    case EROFS: return "Check the permissions, or choose another place";
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return "Free some space, or choose another disk";
    default: return "Check the disk or the network mount, and try again";
    }
}

} // namespace

Error::Error(ErrorKind kind, std::string file, std::string cause, std::string wayOut)
    : Error(kind, std::move(file), std::move(cause), WayOut(std::move(wayOut)))
{
}

Error::Error(ErrorKind kind, std::string file, std::string cause, WayOut remedies)
    : std::runtime_error(compose(withoutSecrets(file), withoutSecrets(cause), remedies.text(plainWording))),
      m_kind(kind),
      m_file(withoutSecrets(std::move(file))),
      m_cause(withoutSecrets(std::move(cause))),
      m_remedies(std::move(remedies)),
      m_wayOut(m_remedies.text(plainWording))
{
}

Error Error::in(const std::string& file) const
{
    return {m_kind, m_file.empty() ? file : m_file, m_cause, m_remedies};
}

std::string messageOf(const std::exception& failure, RemedyWording wording)
{
    const auto* error = dynamic_cast<const Error*>(&failure);
    return error ? compose(error->file(), error->cause(), error->remedies().text(wording)) : failure.what();
}

Error truncated(const std::string& file, const std::string& detail)
{
    return {ErrorKind::Truncated, file, "the file is truncated: " + detail,
            "The download, copy or save was cut off; fetch the file again"};
}

Error damaged(const std::string& file, const std::string& detail)
{
    return {ErrorKind::Damaged, file, "the file is damaged: " + detail, "Fetch or save it again"};
}

Error overLimit(const std::string& file, const std::string& detail)
{
    return {ErrorKind::LimitExceeded, file, "past a safety limit: " + detail,
            "If the file is sound, save its state dict alone and open that"};
}

Error systemError(const std::string& file, const std::string& action, int errorNumber)
{
    return {errorNumber == ENOENT ? ErrorKind::NotFound : ErrorKind::Io, file,
            "cannot " + action + ": " + std::generic_category().message(errorNumber), wayOutOf(errorNumber)};
}

} // namespace ckptscope
