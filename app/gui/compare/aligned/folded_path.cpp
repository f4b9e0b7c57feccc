#include "app/gui/compare/aligned/folded_path.h"

#include "core/remap/pattern/pattern.h"
#include "core/tensor/fold.h"
#include "core/tensor/key_path.h"
#include "core/text/strings.h"

#include <unordered_set>

namespace ckptscope::gui {

std::optional<FoldedPath> foldedPath(const KeyTree& tree, const std::vector<int>& rows)
{
    if (rows.empty()) {
        return std::nullopt;
    }
    const auto first = split(tree[rows[0]].path, '.');
    std::vector<std::unordered_set<int64_t>> numbers(first.size());
    for (const int row : rows) {
        std::string_view rest = tree[row].path;
        for (size_t place = first.size(); place-- > 0; rest = parentPath(rest)) {
            if (const std::string_view segment = lastSegment(rest); segment != first[place]) {
                const auto own = parseNatural(segment);
                const auto other = parseNatural(first[place]);
                if (!own || !other) {
                    return std::nullopt;
                }
                numbers[place].insert({*own, *other});
            }
        }
        if (!rest.empty()) {
            return std::nullopt;
        }
    }
    FoldedPath path;
    size_t named = 1;
    for (size_t place = 0; place < first.size(); ++place) {
        named *= std::max<size_t>(numbers[place].size(), 1);
        const std::string set =
            numbers[place].empty() ? "" : numberSetText({numbers[place].begin(), numbers[place].end()});
        path.name += (place > 0 ? "." : "") + (set.empty() ? std::string(first[place]) : set);
        path.pattern += (place > 0 ? "." : "") + (set.empty() ? escapePattern(first[place]) : set);
    }
    return named == rows.size() ? std::optional(path) : std::nullopt;
}

} // namespace ckptscope::gui
