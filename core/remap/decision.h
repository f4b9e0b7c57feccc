#pragma once

#include <string>
#include <vector>

namespace ckptscope {

/// The user's word on a doubt, which is kept in the rules file.
struct Decision {
    /// The kind of doubt: "rotary".
    std::string about{};
    /// The keys in question, folded, for whoever reads the file.
    std::string keys{};
    std::string answer{};
    /// Of those keys and of how the rules make them. The decision lapses when it no longer fits.
    std::string fingerprint{};

    bool operator==(const Decision&) const = default;
};

using Decisions = std::vector<Decision>;

} // namespace ckptscope
