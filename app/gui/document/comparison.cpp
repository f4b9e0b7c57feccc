#include "app/gui/document/comparison.h"

#include "core/io/parallel.h"
#include "core/model/model.h"
#include "core/remap/lean_plan.h"
#include "core/remap/sources.h"

#include <QCoreApplication>
#include <QHashFunctions>
#include <QThreadPool>

namespace ckptscope::gui {
namespace {

void markKeys(Comparison& comparison, Side side)
{
    const Opened& opened = comparison.sides[side];
    const Plan* plan = comparison.plan.get();
    std::vector<RowState>& rows = comparison.rows[side];
    rows.resize(opened.tree->rows().size());
    const bool hasShapeless = (*opened.tree)[KeyTree::top].hasShapeless;
    for (size_t weight = 0; weight < opened.checkpoint->weights().size(); ++weight) {
        const int row = opened.tree->rowOfWeight(weight);
        RowState& state = rows[row];
        state.likeness = (*opened.facts)[row].likeness;
        const auto add = [&](const auto& fate, const std::vector<size_t>& partners) {
            state.likeness = qHashMulti(qHashRange(fate.rules.begin(), fate.rules.end(), state.likeness),
                                        static_cast<int>(fate.status));
            // Without a model, "matched" would claim a comparison that was not made.
            if (plan->model || fate.status != Status::Matched) {
                state.statuses.add(fate.status);
            }
            if (const auto& other = comparison.sides[opposite(side)].tree; other && !partners.empty()) {
                state.partner = other->rowOfWeight(partners.front());
            }
        };
        if (plan && side == Side::Checkpoint) {
            add(plan->sources[weight], plan->sources[weight].targets);
        } else if (plan) {
            const Target& target = plan->targets[weight];
            add(target, target.sources);
            if (hasShapeless || target.status != Status::Matched) { // otherwise its source has the same shape
                state.likeness = qHashMulti(state.likeness, likenessOf(target.tensor.get()));
            }
            for (const size_t source : target.sources) {
                comparison.links.push_back(
                    {{comparison.sides.checkpoint.tree->rowOfWeight(source), row}, target.status});
                if (target.sources.size() > 1) { // its scope's partner holds all the parts, and not only the first
                    widen(rows[(*opened.tree)[row].parent].partner, comparison.links.back().rows.checkpoint,
                          *comparison.sides.checkpoint.tree);
                }
            }
        }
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
        widen(parent.partner, state.partner, *other);
    }
}

/// The same name on both sides is the better partner for a scope, even if little below it matches yet.
void preferNamesakes(std::vector<RowState>& rows, const std::vector<int>& namesakes, const KeyTree& other)
{
    for (int row = 1; row < std::ssize(rows); ++row) {
        int& partner = rows[row].partner;
        if (const int namesake = namesakes[row];
            namesake != KeyTree::none &&
            (partner <= KeyTree::top || commonAncestor(other, partner, namesake) == namesake)) {
            partner = namesake;
        }
        partner = partner == KeyTree::top ? KeyTree::none : partner;
    }
}

/// Shows that a rule has moved a scope, before the names inside it agree.
void pairMappedScopes(Comparison& comparison)
{
    const Plan& plan = *comparison.plan;
    const KeyTree& sources = *comparison.sides.checkpoint.tree;
    std::vector<char> isTried(sources.rows().size());
    // The model has nothing below a scope that it lacks, and neighbouring keys often share such a scope.
    std::string_view lacking;
    const auto scopeNamed = [&](std::string_view path) {
        if (!lacking.empty() && isWithin(path, lacking)) {
            return KeyTree::none;
        }
        const int scope = comparison.sides.model.facts->scopeNamed(path);
        lacking = scope == KeyTree::none ? path : lacking;
        return scope;
    };

    for (size_t source = 0; plan.keys[Status::Unexpected] > 0 && source < plan.sources.size(); ++source) {
        const SourceFate& fate = plan.sources[source];
        if (fate.status != Status::Unexpected || !fate.finalKey || fate.rules.empty()) {
            continue;
        }

        const std::string_view key = plan.sourceKey(source);
        for (int row = sources[sources.rowOfWeight(source)].parent; row != KeyTree::top && isTried[row] == 0;
             row = sources[row].parent) {
            const std::string_view below = key.substr(sources[row].path.size());
            const std::string_view now = *fate.finalKey;
            if (comparison.rows.checkpoint[row].partner != KeyTree::none || !now.ends_with(below)) {
                break;
            }
            isTried[row] = 1;
            const int scope = scopeNamed(now.substr(0, now.size() - below.size()));
            if (scope != KeyTree::none && comparison.rows.model[scope].partner == KeyTree::none) {
                const PerSide<int> rows{row, scope};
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

/// With the keys of the sources that the rules bring in.
Opened checkpointFor(const Opened& opened, const Rules& rules, const Comparison* previous)
{
    const bool hasSameBase =
        previous && previous->plan && &previous->plan->checkpoint->base() == opened.checkpoint.get();
    const CheckpointPtr all = withSources(hasSameBase ? previous->plan->checkpoint : opened.checkpoint, rules);
    if (all == opened.checkpoint) {
        return opened;
    }
    return hasSameBase && all == previous->plan->checkpoint ? previous->sides.checkpoint
                                                            : Opened::from(all, opened.options);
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
    if (!comparison->plan || !QCoreApplication::instance()) {
        delete comparison;
        return;
    }
    // Its own, since a thread that has given way to all others may not be let back to normal.
    static QThreadPool pool;
    pool.start([comparison] {
        QThread::currentThread()->setPriority(QThread::IdlePriority);
        delete comparison;
    });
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

void widen(int& scope, int row, const KeyTree& tree)
{
    scope = scope == KeyTree::none ? row : commonAncestor(tree, scope, row);
}

void onBothSides(const std::function<void(Side)>& work)
{
    parallelFor(bothSides.size(), defaultThreadCount(),
                [&work](size_t side, unsigned /*thread*/) { work(bothSides[side]); });
}

Opened Opened::from(CheckpointPtr checkpoint, OpenOptions options)
{
    auto tree = std::make_shared<KeyTree>(checkpoint->weights());
    auto facts = std::make_shared<RowFacts>(*tree, checkpoint->weights());
    std::string summary = summaryOf(*checkpoint);
    return {std::move(checkpoint), std::move(tree),  std::move(options),
            std::nullopt,          std::move(facts), std::move(summary)};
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
        sides.checkpoint = checkpointFor(opened.checkpoint, rules, previous);
        sides.model = modelFor(sides, previous);
        openAdapters(rules);
        const bool hasSameSides = previous && previous->hasBothSides() &&
                                  previous->plan->checkpoint == sides.checkpoint.checkpoint &&
                                  previous->plan->model == sides.model.checkpoint;
        const std::shared_ptr<ReusablePlan> spare = hasSameSides ? previous->spare->take() : nullptr;
        comparison->plan = std::make_shared<Plan>(
            spare ? spare->with(rules) : makeLeanPlan(sides.checkpoint.checkpoint, sides.model.checkpoint, rules));
        if (hasSameSides) {
            comparison->namesakes = previous->namesakes;
            comparison->spare->discardLater(spare);
        }
        if (!sides.model.checkpoint && !rules.empty()) {
            sides.model = resultOf(*comparison->plan);
        }
    }
    onBothSides([&](Side side) {
        const KeyTree* other = sides[opposite(side)].tree.get();
        if (!sides[side].tree) {
            return;
        }
        markKeys(*comparison, side);
        rollUp(comparison->rows[side], *sides[side].tree, other);
        if (auto& namesakes = comparison->namesakes[side]; other) {
            namesakes =
                namesakes
                    ? namesakes
                    : std::make_shared<std::vector<int>>(namesakesOf(*sides[side].tree, *sides[opposite(side)].facts));
            preferNamesakes(comparison->rows[side], *namesakes, *other);
        }
    });
    if (!comparison->plan) {
        return comparison;
    }
    if (sides.model.tree) {
        pairMappedScopes(*comparison);
    }
    comparison->notes = notesOn(*comparison->plan);
    return comparison;
}

} // namespace ckptscope::gui
