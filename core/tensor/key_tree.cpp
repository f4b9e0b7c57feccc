#include "core/tensor/key_tree.h"

#include "core/io/arena_map.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <algorithm>
#include <unordered_map>

namespace ckptscope {
namespace {

/// Deeper segments stay in the label, so that recursion over the tree is bounded.
constexpr size_t maxDepth = 64;

struct KeyScope {
    std::string_view path;
    int64_t keys = 0;
    int row = KeyTree::none;
};

/// Finds the scopes of one key after another. Neighbours share most of theirs, which saves looking those up.
class ScopeFinder {
public:
    explicit ScopeFinder(size_t keys) : m_scopes(keys) {}

    const std::vector<KeyScope*>& scopesOf(std::string_view key)
    {
        size_t depth = 0;
        for (size_t dot = key.find('.', 1); dot != std::string_view::npos && depth < maxDepth;
             dot = key.find('.', dot + 1), ++depth) {
            if (const std::string_view path = key.substr(0, dot);
                depth >= m_last.size() || m_last[depth]->path != path) {
                m_last.resize(depth);
                m_last.push_back(&m_scopes.try_emplace(path, KeyScope{path}).first->second);
            }
        }
        m_last.resize(depth);
        return m_last;
    }

private:
    ArenaMap<std::string_view, KeyScope> m_scopes;
    std::vector<KeyScope*> m_last;
};

} // namespace

KeyTree::KeyTree(const std::vector<NamedTensor>& weights) : m_rows(1)
{
    ScopeFinder finder(weights.size());
    for (const NamedTensor& weight : weights) {
        for (KeyScope* scope : finder.scopesOf(weight.key)) {
            ++scope->keys;
        }
    }
    for (const auto& [key, tensor] : weights) {
        int parent = top;
        size_t labelStart = 0;
        for (KeyScope* each : finder.scopesOf(key)) {
            KeyScope& scope = *each;
            const std::string_view path = scope.path;
            if (scope.keys == 1 && path.size() == key.rfind('.')) {
                break;
            }
            if (scope.row == none) {
                scope.row = addRow(parent, path.substr(labelStart), path);
            }
            parent = scope.row;
            labelStart = path.size() + 1;
        }
        const int row = addRow(parent, std::string_view(key).substr(labelStart), key);
        m_rows[row].weight = static_cast<int>(m_rowOfWeight.size());
        m_rowOfWeight.push_back(row);
        for (int each = row; each != none; each = m_rows[each].parent) {
            m_rows[each].parameters += tensor->count();
            ++m_rows[each].keys;
            m_rows[each].hasShapeless |= !tensor->hasShape();
        }
    }
    for (Row& row : m_rows) {
        sortNumbered(row.children);
    }
}

int KeyTree::addRow(int parent, std::string_view label, std::string_view path)
{
    const auto row = static_cast<int>(m_rows.size());
    m_rows.push_back({.label = std::string(label), .path = std::string(path), .parent = parent});
    m_rows[parent].children.push_back(row);
    return row;
}

void KeyTree::sortNumbered(std::vector<int>& siblings) const
{
    // Siblings that differ only in their digits are sorted among the places that they already have.
    std::unordered_map<std::string, std::vector<size_t>> families;
    for (size_t place = 0; place < siblings.size(); ++place) {
        const std::string& label = m_rows[siblings[place]].label;
        std::string stem = label.substr(0, label.find('.'));
        if (std::erase_if(stem, [](char letter) { return letter >= '0' && letter <= '9'; }) > 0) {
            families[stem].push_back(place);
        }
    }
    for (const auto& [stem, places] : families) {
        std::vector<int> members;
        std::ranges::transform(places, std::back_inserter(members), [&](size_t place) { return siblings[place]; });
        std::ranges::sort(members, naturalLess, [this](int row) { return std::string_view(m_rows[row].label); });
        for (size_t i = 0; i < places.size(); ++i) {
            siblings[places[i]] = members[i];
        }
    }
}

int KeyTree::find(std::string_view path) const
{
    const auto found = std::ranges::find(m_rows, path, &Row::path);
    return found == m_rows.end() ? none : static_cast<int>(found - m_rows.begin());
}

std::vector<size_t> KeyTree::weightsUnder(int row) const
{
    std::vector<size_t> weights;
    for (std::vector<int> pending{row}; !pending.empty();) {
        const Row& next = m_rows[pending.back()];
        pending.pop_back();
        if (next.isKey()) {
            weights.push_back(next.weight);
        }
        pending.insert(pending.end(), next.children.rbegin(), next.children.rend());
    }
    return weights;
}

} // namespace ckptscope
