#include "app/gui/document/comparison.h"

#include "core/io/arena_map.h"
#include "core/io/parallel.h"
#include "core/model/model.h"

#include <QHashFunctions>
#include <QThreadPool>

namespace ckptscope::gui {
namespace {

void markKeys(Comparison& comparison)
{
    const Plan& plan = *comparison.plan;
    const KeyTree& sourceTree = *comparison.sides.checkpoint.tree;
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        // Without a model, "matched" would claim a comparison that was not made.
        if (const Status status = plan.sources[source].status; plan.model || status != Status::Matched) {
            comparison.rows.checkpoint[sourceTree.rowOfWeight(source)].statuses.add(status);
        }
    }
    for (size_t index = 0; comparison.sides.model.tree && index < plan.targets.size(); ++index) {
        const Target& target = plan.targets[index];
        const int row = comparison.sides.model.tree->rowOfWeight(index);
        if (plan.model || target.status != Status::Matched) {
            comparison.rows.model[row].statuses.add(target.status);
        }
        for (const size_t source : target.sources) {
            comparison.links.push_back({{sourceTree.rowOfWeight(source), row}, target.status});
        }
    }
    for (const Link& link : comparison.links) {
        for (const Side side : bothSides) {
            int& partner = comparison.rows[side][link.rows[side]].partner;
            partner = partner == KeyTree::none ? link.rows[opposite(side)] : partner;
        }
    }
}

size_t likenessOf(const Recipe* tensor)
{
    return tensor ? qHashMulti(qHashRange(tensor->shape().begin(), tensor->shape().end()),
                               static_cast<int>(tensor->dtype()), static_cast<int>(tensor->presence()))
                  : 0;
}

void markLikeness(Comparison& comparison, Side side)
{
    const std::vector<NamedTensor>& weights = comparison.sides[side].checkpoint->weights();
    std::ranges::transform(
        comparison.sides[side].tree->rows(), std::back_inserter(comparison.rows[side]),
        [](const KeyTree::Row& row) { return RowState{.labelHash = std::hash<std::string>()(row.label)}; });
    for (size_t weight = 0; weight < weights.size(); ++weight) {
        size_t likeness = likenessOf(weights[weight].tensor.get());
        const auto add = [&likeness](const auto& fate) {
            likeness =
                qHashMulti(qHashRange(fate.rules.begin(), fate.rules.end(), likeness), static_cast<int>(fate.status));
        };
        if (comparison.plan && side == Side::Checkpoint) {
            add(comparison.plan->sources[weight]);
        } else if (comparison.plan) {
            add(comparison.plan->targets[weight]);
            likeness = qHashMulti(likeness, likenessOf(comparison.plan->targets[weight].tensor.get()));
        }
        comparison.rows[side][comparison.sides[side].tree->rowOfWeight(weight)].likeness = likeness;
    }
}

/// A scope has the statuses of all below it, and as its partner the smallest scope that holds their partners.
void rollUp(std::vector<RowState>& rows, const KeyTree& tree, const KeyTree* other)
{
    for (int row = static_cast<int>(rows.size()) - 1; row > KeyTree::top; --row) {
        RowState& state = rows[row];
        RowState& parent = rows[tree[row].parent];
        parent.statuses.add(state.statuses);
        if (state.partner == KeyTree::none) {
            continue;
        }
        if (!tree[row].isKey() && (*other)[state.partner].isKey() && (*other)[state.partner].parent != KeyTree::top) {
            state.partner = (*other)[state.partner].parent;
        }
        parent.partner =
            parent.partner == KeyTree::none ? state.partner : commonAncestor(*other, parent.partner, state.partner);
    }
}

void addScopes(ArenaMap<std::string_view, int>& byPath, const KeyTree& tree)
{
    for (int row = 1; row < std::ssize(tree.rows()); ++row) {
        if (!tree[row].isKey()) {
            byPath.emplace(tree[row].path, row);
        }
    }
}

/// The same name on both sides is the better partner for a scope, even if little below it matches yet.
void preferNamesakes(std::vector<RowState>& rows, const KeyTree& tree, const KeyTree& other)
{
    ArenaMap<std::string_view, int> byPath(other.rows().size());
    addScopes(byPath, other);
    for (int row = 1; row < std::ssize(rows); ++row) {
        int& partner = rows[row].partner;
        const auto namesake = tree[row].isKey() ? byPath.end() : byPath.find(tree[row].path);
        if (namesake != byPath.end() && (partner <= KeyTree::top || isWithin(other[partner].path, tree[row].path))) {
            partner = namesake->second;
        }
        partner = partner == KeyTree::top ? KeyTree::none : partner;
    }
}

/// Shows that a rule has moved a scope, before the names inside it agree.
void pairMappedScopes(Comparison& comparison)
{
    const Plan& plan = *comparison.plan;
    const KeyTree& sources = *comparison.sides.checkpoint.tree;
    const KeyTree& targets = *comparison.sides.model.tree;
    std::optional<ArenaMap<std::string_view, int>> scopes;
    for (size_t source = 0; source < plan.sources.size(); ++source) {
        const SourceFate& fate = plan.sources[source];
        if (fate.status != Status::Unexpected || !fate.finalKey || fate.rules.empty()) {
            continue;
        }
        if (!scopes) {
            scopes.emplace(targets.rows().size());
            addScopes(*scopes, targets);
        }
        const std::string_view key = plan.sourceKey(source);
        for (int row = sources[sources.rowOfWeight(source)].parent; row != KeyTree::top; row = sources[row].parent) {
            const std::string_view below = key.substr(sources[row].path.size());
            const std::string_view now = *fate.finalKey;
            if (comparison.rows.checkpoint[row].partner != KeyTree::none || !now.ends_with(below)) {
                break;
            }
            const auto scope = scopes->find(now.substr(0, now.size() - below.size()));
            if (scope != scopes->end() && comparison.rows.model[scope->second].partner == KeyTree::none) {
                const PerSide<int> rows{row, scope->second};
                for (const Side side : bothSides) {
                    comparison.rows[side][rows[side]].partner = rows[opposite(side)];
                    comparison.rows[side][rows[side]].isOnlyMapped = true;
                }
                comparison.links.push_back({rows, Status::Unexpected});
            }
        }
    }
}

Opened resultOf(const Plan& plan)
{
    auto contents = std::make_shared<Contents>(Contents{.tree = dictNode(), .weightsRoot = ""});
    for (const Target& target : plan.targets) {
        contents->tree.children.push_back(tensorNode(target.key, target.tensor ? target.tensor : shapelessTensor()));
    }
    auto result = std::make_shared<Checkpoint>(std::move(contents), std::nullopt);
    // A key that was renamed to extra state would have no row.
    return result->weights().size() == plan.targets.size() ? Opened::from(std::move(result)) : Opened();
}

Opened modelFor(const PerSide<Opened>& opened, const Comparison* previous)
{
    if (previous && previous->hasBothSides() && previous->openedModel == opened.model.checkpoint &&
        previous->plan->checkpoint == opened.checkpoint.checkpoint) {
        return previous->sides.model;
    }
    const CheckpointPtr model = followCheckpoint(opened.model.checkpoint, opened.checkpoint.checkpoint);
    return model == opened.model.checkpoint ? opened.model : Opened::from(model);
}

/// The last to let go is often a widget, and freeing a large plan would hold up the window.
void deleteInBackground(const Comparison* comparison)
{
    QThreadPool* pool = QThreadPool::globalInstance();
    if (!pool || !comparison->plan || !pool->tryStart([comparison] { delete comparison; })) {
        delete comparison;
    }
}

} // namespace

int commonAncestor(const KeyTree& tree, int first, int second)
{
    // A parent always comes before its children.
    while (first != second) {
        int& later = first > second ? first : second;
        later = tree[later].parent;
    }
    return first;
}

void onBothSides(const std::function<void(Side)>& work)
{
    parallelFor(bothSides.size(), defaultThreadCount(),
                [&work](size_t side, unsigned /*thread*/) { work(bothSides[side]); });
}

Opened Opened::from(CheckpointPtr checkpoint, OpenOptions options)
{
    auto tree = std::make_shared<KeyTree>(checkpoint->weights());
    return {std::move(checkpoint), std::move(tree), std::move(options)};
}

Opened Opened::withRoot(const std::string& root) const
{
    Opened other = from(checkpoint->withRoot(root), options);
    other.options.root = root;
    other.stamp = stamp;
    return other;
}

const NamedTensor& Comparison::weight(Side side, int keyRow) const
{
    return sides[side].checkpoint->weights()[row(side, keyRow).weight];
}

Pointee Comparison::pointee(Side side, int row) const
{
    return {this->row(side, row).path, this->row(side, row).isKey()};
}

ComparisonPtr compare(const PerSide<Opened>& opened, const Rules& rules, const Comparison* previous)
{
    std::shared_ptr<Comparison> comparison(new Comparison{opened, opened.model.checkpoint}, deleteInBackground);
    PerSide<Opened>& sides = comparison->sides;
    if (sides.checkpoint.checkpoint) {
        sides.model = modelFor(opened, previous);
        openAdapters(rules);
        comparison->plan = std::make_shared<Plan>(makePlan(sides.checkpoint.checkpoint, sides.model.checkpoint, rules));
        if (!sides.model.checkpoint && !rules.empty()) {
            sides.model = resultOf(*comparison->plan);
        }
    }
    onBothSides([&](Side side) {
        if (sides[side].tree) {
            markLikeness(*comparison, side);
        }
    });
    if (!comparison->plan) {
        return comparison;
    }
    markKeys(*comparison);
    onBothSides([&](Side side) {
        const KeyTree* other = sides[opposite(side)].tree.get();
        if (sides[side].tree) {
            rollUp(comparison->rows[side], *sides[side].tree, other);
        }
        if (sides.model.tree) {
            preferNamesakes(comparison->rows[side], *sides[side].tree, *other);
        }
    });
    if (sides.model.tree) {
        pairMappedScopes(*comparison);
    }
    comparison->notes = notesOn(*comparison->plan);
    return comparison;
}

} // namespace ckptscope::gui
