#pragma once

#include <string>
#include <string_view>

/// Dotted paths. The empty one is the top.
namespace ckptscope {

std::string joinPath(std::string_view scope, std::string_view name);
/// All but the last segment.
std::string_view parentPath(std::string_view path);
/// The same with the dot after it, if it has one.
std::string_view scopeWithDot(std::string_view path);
std::string_view lastSegment(std::string_view path);
/// Whether `key` is `scope` or lies below it.
bool isWithin(std::string_view key, std::string_view scope);

/// `scope`, or the nearest scope above it that holds `key`.
std::string_view widenedToHold(std::string_view scope, std::string_view key);

} // namespace ckptscope
