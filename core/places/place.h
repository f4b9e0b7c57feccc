#pragma once

#include "core/io/byte_source.h"

#include <filesystem>
#include <optional>
#include <string>

/// Where files live, as people write it.
namespace ckptscope {

struct RemotePlace {
    enum class Kind : uint8_t { Ssh, S3, Hub, Web };

    Kind kind = Kind::Ssh;
    /// "user@host:22", a bucket, "org/name" or "https://host".
    std::string store{};
    /// Within the store, without a slash at either end. Over ssh, a first part "~" is the home folder, and ".." stays.
    std::string path{};
    /// Of the Hub; empty for the main branch.
    std::string revision{};

    /// In the one spelling that is shown and saved. It holds no secret.
    std::string text() const;
    RemotePlace at(std::string other) const { return {kind, store, std::move(other), revision}; }
};

/// Whether it begins like "s3://".
bool hasScheme(const std::filesystem::path& text);
/// Unset for a local path. One that exists in `folder` wins over HOST:PATH. Throws an Error for a malformed place.
std::optional<RemotePlace> remotePlaceOf(const std::filesystem::path& text, const std::filesystem::path& folder = {});
/// What means the same from any folder: an absolute path, or a place.
std::filesystem::path wholePath(const std::filesystem::path& text, const std::filesystem::path& folder = {});
/// A single file, such as a rules file, at a path or any other place.
SourcePtr openFileAt(const std::filesystem::path& text);

/// The URL to ask for, with its password and its query. Throws an Error if the query is from another run.
std::string urlWithSecrets(const RemotePlace& web);
/// Whether it was given with a password or a query, without which another process cannot open it.
bool needsSecrets(const std::filesystem::path& text);
/// Joins them, and resolves "." and "..". The result has no slash at either end.
std::string joinedPath(std::string_view folder, std::string_view name);
/// For a URL. Slashes stay if `isPath`.
std::string percentEncoded(std::string_view text, bool isPath);

} // namespace ckptscope
