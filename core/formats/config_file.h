#pragma once

#include "core/io/lazy.h"
#include "core/tensor/checkpoint.h"

namespace ckptscope {

constexpr const char* modelConfigName = "config.json";

/// The config beside a checkpoint, as it was when that was opened. Plans consult this copy, and never the disk.
class ConfigFile {
public:
    /// Of config.json, or else of Meta's params.json. Null if the folder has neither, or it cannot be read.
    static std::shared_ptr<const ConfigFile> readFrom(const Folder& folder);

    explicit ConfigFile(SourcePtr text);
    /// Parsed on first use, since listing a checkpoint never needs it. It has no children if it is not valid JSON.
    const Node& tree() const { return m_tree.get(); }

private:
    Lazy<Node> m_tree;
};

/// Has no children if the checkpoint has no config.
const Node& configOf(const Contents& contents);

} // namespace ckptscope
