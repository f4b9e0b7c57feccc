#include "core/tensor/key_tree.h"

#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

#include <algorithm>
#include <unordered_map>

namespace ckptscope {
namespace {

/// Deeper segments stay in the label, so that recursion over the tree is bounded.
constexpr size_t maxDepth = 64;

std::vector<std::string_view> scopesOf(std::string_view key)
{
    std::vector<std::string_view> scopes;
    for (size_t dot = key.find('.', 1); dot != std::string_view::npos && scopes.size() < maxDepth;
         dot = key.find('.', dot + 1)) {
        scopes.push_back(key.substr(0, dot));
    }
    return scopes;
}

} // namespace

KeyTree::KeyTree(const std::vector<NamedTensor>& weights) : m_rows(1)
{
    struct Scope {
        int64_t keys = 0;
        int row = none;
    };
    std::unordered_map<std::string_view, Scope> scopes;
    for (const NamedTensor& weight : weights) {
        for (const std::string_view path : scopesOf(weight.key)) {
            ++scopes[path].keys;
        }
    }
    for (const auto& [key, tensor] : weights) {
        int parent = top;
        size_t labelStart = 0;
        for (const std::string_view path : scopesOf(key)) {
            Scope& scope = scopes[path];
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
