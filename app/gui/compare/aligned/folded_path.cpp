#include "app/gui/compare/aligned/folded_path.h"

#include "core/remap/pattern/pattern.h"
#include "core/remap/pointing/generalise.h"
#include "core/tensor/fold.h"
#include "core/text/strings.h"

#include <set>

namespace ckptscope::gui {

std::optional<std::string> foldedPath(const KeyTree& tree, const std::vector<int>& rows, bool escaped)
{
    if (rows.empty()) {
        return std::nullopt;
    }
    const auto first = split(tree[rows[0]].path, '.');
    std::vector<std::set<int64_t>> numbers(first.size());
    for (const int row : rows) {
        const auto segments = split(tree[row].path, '.');
        if (segments.size() != first.size()) {
            return std::nullopt;
        }
        for (size_t place = 0; place < first.size(); ++place) {
            if (segments[place] == first[place]) {
                continue;
            }
            const auto own = parseNatural(segments[place]);
            const auto other = parseNatural(first[place]);
            if (!own || !other) {
                return std::nullopt;
            }
            numbers[place].insert({*own, *other});
        }
    }
    std::vector<std::string> segments;
    size_t named = 1;
    for (size_t place = 0; place < first.size(); ++place) {
        named *= std::max<size_t>(numbers[place].size(), 1);
        segments.push_back(!numbers[place].empty() ? numberSetText({numbers[place].begin(), numbers[place].end()})
                           : escaped               ? escapePattern(first[place])
                                                   : std::string(first[place]));
    }
    return named == rows.size() ? std::optional(joined(segments)) : std::nullopt;
}

} // namespace ckptscope::gui
