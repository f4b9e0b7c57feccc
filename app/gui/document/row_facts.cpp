#include "app/gui/document/row_facts.h"

#include <QHash>

namespace ckptscope::gui {

size_t likenessOf(const Recipe* tensor)
{
    return tensor ? qHashMulti(qHashRange(tensor->shape().begin(), tensor->shape().end()),
                               static_cast<int>(tensor->dtype()), static_cast<int>(tensor->presence()))
                  : 0;
}

RowFacts::RowFacts(const KeyTree& tree, const std::vector<NamedTensor>& weights)
    : rows(tree.rows().size()), scopes(rows.size() - weights.size())
{
    int order = 0;
    for (std::vector pending{KeyTree::top}; !pending.empty();) {
        const int index = pending.back();
        const KeyTree::Row& row = tree[index];
        rows[index] = {std::hash<std::string>()(row.label),
                       row.isKey() ? likenessOf(weights[row.weight].tensor.get()) : 0, order++};
        if (!row.isKey() && index != KeyTree::top) {
            scopes.emplace(row.path, index);
        }
        pending.pop_back();
        pending.insert(pending.end(), row.children.rbegin(), row.children.rend());
    }
}

int RowFacts::scopeNamed(std::string_view path) const
{
    const auto found = scopes.find(path);
    return found == scopes.end() ? KeyTree::none : found->second;
}

std::vector<int> namesakesOf(const KeyTree& tree, const RowFacts& other)
{
    std::vector<int> namesakes;
    for (const KeyTree::Row& row : tree.rows()) {
        namesakes.push_back(row.isKey() ? KeyTree::none : other.scopeNamed(row.path));
    }
    return namesakes;
}

} // namespace ckptscope::gui
