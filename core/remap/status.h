#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <string_view>

namespace ckptscope {

/// Ordered by how much attention a key needs.
enum class Status : uint8_t { Excluded, Matched, Unexpected, Missing, ShapeMismatch, Unreadable, Conflict };

/// In the order that reports list them.
constexpr std::array allStatuses{Status::Matched,  Status::Missing,    Status::Unexpected, Status::ShapeMismatch,
                                 Status::Conflict, Status::Unreadable, Status::Excluded};

constexpr bool isProblem(Status status)
{
    return status > Status::Matched;
}

struct StatusNames {
    /// As in JSON.
    std::string_view id;
    std::string_view label;
    /// So that a status never shows by colour alone.
    std::string_view symbol;
};

constexpr StatusNames namesOf(Status status)
{
    switch (status) {
    case Status::Excluded: return {"excluded", "excluded", "⊘"};
    case Status::Matched: return {"matched", "matched", "✓"};
    case Status::Unexpected: return {"unexpected", "unexpected", "+"};
    case Status::Missing: return {"missing", "missing", "−"};
    case Status::ShapeMismatch: return {"shape_mismatch", "wrong shape", "≠"};
    case Status::Unreadable: return {"unreadable", "unreadable", "?"};
    case Status::Conflict: return {"conflict", "in conflict", "!"};
    }
    return {};
}

/// A count for each status.
class Tally {
public:
    int64_t& operator[](Status status) { return m_counts.at(static_cast<size_t>(status)); }
    int64_t operator[](Status status) const { return m_counts.at(static_cast<size_t>(status)); }
    int64_t total() const { return std::accumulate(m_counts.begin(), m_counts.end(), int64_t{0}); }
    int64_t problems() const { return total() - (*this)[Status::Matched] - (*this)[Status::Excluded]; }

private:
    std::array<int64_t, allStatuses.size()> m_counts{};
};

} // namespace ckptscope
