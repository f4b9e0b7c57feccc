#pragma once

#include "core/io/byte_source.h"

#include <vector>

namespace ckptscope {

struct ArchiveMember {
    std::string name;
    /// Null for a link, or for anything else whose bytes are not simply there.
    SourcePtr bytes;
};

bool looksLikeTar(std::string_view head);
/// In the order of the archive, without its folders. It knows the ustar, GNU and pax formats.
std::vector<ArchiveMember> tarMembers(const SourcePtr& archive);

} // namespace ckptscope
