#include "core/tensor/key_path.h"

namespace ckptscope {

std::string joinPath(std::string_view scope, std::string_view name)
{
    return std::string(scope).append(scope.empty() ? "" : ".").append(name);
}

std::string_view parentPath(std::string_view path)
{
    const size_t dot = path.rfind('.');
    return path.substr(0, dot == std::string_view::npos ? 0 : dot);
}

std::string_view scopeWithDot(std::string_view path)
{
    return path.substr(0, path.rfind('.') + 1);
}

std::string_view lastSegment(std::string_view path)
{
    return path.substr(path.rfind('.') + 1);
}

bool isWithin(std::string_view key, std::string_view scope)
{
    return scope.empty() || (key.starts_with(scope) && (key.size() == scope.size() || key[scope.size()] == '.'));
}

std::string_view widenedToHold(std::string_view scope, std::string_view key)
{
    while (!isWithin(key, scope)) {
        scope = parentPath(scope);
    }
    return scope;
}

} // namespace ckptscope
