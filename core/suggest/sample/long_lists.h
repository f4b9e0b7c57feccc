#pragma once

#include "core/tensor/checkpoint.h"

namespace ckptscope::suggest {

/// The long numbered lists of one side, such as the experts of each layer. All have one length, and the members of
/// each have the same keys, shapes and types.
class LongLists {
public:
    /// Unset unless such lists hold most of the keys. Of lists within each other, the innermost long one counts.
    static std::optional<LongLists> of(const Checkpoint& side);

    size_t length() const { return m_length; }
    /// Whether any numbered list of the side, long or not, has so many members.
    bool hasListOf(size_t members) const { return m_allLengths.contains(members); }

    /// The number of the member that a weight belongs to. Unset outside the lists.
    std::optional<size_t> memberOf(size_t weight) const;
    /// The same weight in another member of its list. One outside the lists is itself.
    size_t inMember(size_t weight, size_t member) const;

private:
    struct Place {
        /// Weights whose keys differ only in the member's number are a family. 0 is none.
        uint32_t family = 0;
        uint32_t member = 0;
    };

    bool hasAlikeMembers(const Checkpoint& side) const;

    size_t m_length = 0;
    std::set<size_t> m_allLengths;
    std::vector<Place> m_places;
    /// The weights of each family in turn, by member.
    std::vector<size_t> m_families;
};

} // namespace ckptscope::suggest
