#pragma once

#include "core/io/folder.h"
#include "core/tensor/node.h"
#include "core/text/json.h"

namespace ckptscope {

/// Plain JSON data as a tree.
Node jsonNode(std::string name, const Json& json);

/// A file as such a tree, under its name. If it cannot be read, the node says why.
Node jsonFileNode(const Folder& folder, const std::string& name);

} // namespace ckptscope
