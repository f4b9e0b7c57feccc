#pragma once

#include "core/suggest/findings.h"

#include <span>
#include <unordered_map>

namespace ckptscope::suggest {

/// What a tensor needs, beyond its new name.
enum class Change { None, Reshaped, Transposed, Resized };

/// How the tensors of one shape become those of another, if at all. It knows nothing of resizing.
std::optional<Change> changeBetween(const Recipe& from, const Recipe& to);
std::optional<Change> changeBetween(const Shape& from, const Shape& to);
/// The only dimension in which they differ.
std::optional<size_t> onlyDifference(const Shape& first, const Shape& second);

/// Items that feed model keys. One side has a single entry; the other may have parts, each a run of stacked entries.
struct Link {
    std::vector<size_t> items{};
    std::vector<size_t> targets{};
    /// Of the whole tensor, where there are parts.
    Change change = Change::None;
    size_t parts = 1;
    bool isStacked = false;
    bool isCopy = false;
    /// For a copy, the model key that is copied.
    size_t original = 0;
    int64_t groups = 1;
    std::optional<Padding> padding{};

    bool isSimple() const { return items.size() == 1 && targets.size() == 1; }
};

/// One way to answer an Explanation: by links that rules are still to be written for, or by a finished fix.
struct Option {
    Fix fix{};
    std::vector<Link> links{};
    /// Items and model keys to exclude.
    std::vector<size_t> dropped{};
    std::vector<size_t> kept{};
};

/// A finding in the making.
struct Explanation {
    Cause cause = Cause::Renamed;
    Confidence confidence = Confidence::Certain;
    std::string why{};
    std::vector<Option> options{};
    /// The keys that it explains, beyond those of its first option's links.
    std::vector<size_t> items{};
    std::vector<size_t> targets{};

    /// Of the first option, which is the best guess.
    std::span<const Link> links() const { return options.empty() ? std::span<const Link>() : options[0].links; }
};

class Outline;

/// Explanations whose only fix is a drop rule, and a keep rule.
Explanation dropping(Cause cause, Confidence confidence, std::string why, const std::vector<size_t>& items);
Explanation keeping(Cause cause, Confidence confidence, std::string why, const std::vector<size_t>& targets,
                    std::vector<size_t> items = {});

/// The two sides as the user's rules leave them, and all that has been worked out about them so far.
class Pairing {
public:
    explicit Pairing(const Plan& plan, std::stop_token stop = {});

    Pairing(Pairing&&) = default; // a copy would view the keys of the original

    const Plan& plan() const { return m_plan; }
    const std::vector<Item>& items() const { return m_items; }
    const std::vector<NamedTensor>& targets() const { return m_plan.model->weights(); }
    /// Made on first use, since it takes long for many keys.
    const Outline& targetOutline() const;
    /// Without what has been explained in some other way, such as a second copy of the model.
    Outline sourceOutline() const;
    void checkStop() const;

    /// Neither in its place nor explained.
    bool isFreeItem(size_t item) const { return !m_takenItems[item]; }
    bool isFreeTarget(size_t target) const { return !m_takenTargets[target]; }
    std::vector<size_t> freeItems() const;
    std::vector<size_t> freeTargets() const;
    /// The model key that an item feeds, by the rules or by a link; the first if several.
    std::optional<size_t> targetOf(size_t item) const { return m_targetOf[item]; }
    std::optional<size_t> itemOf(size_t target) const { return m_itemOf[target]; }

    /// The drop rule without which a missing model key would load.
    std::optional<size_t> ruleThatDrops(size_t target) const;
    /// The tensor of this name on one side, or null.
    const Recipe* itemNamed(std::string_view key) const;
    const Recipe* targetNamed(std::string_view key) const;

    /// Joins an earlier explanation with the same cause and sentence.
    void add(Explanation explanation);
    void addLink(Cause cause, Confidence confidence, std::string why, Link link);
    const std::vector<Explanation>& explanations() const { return m_explanations; }
    /// The same, under its released name.
    const std::vector<Explanation>& leads() const { return m_explanations; }
    /// Later explanations join none of the present ones, so that they can be taken back apart.
    void startGroup() { m_groupStart = m_explanations.size(); }

    /// An item and a model key that have one name, but shapes that no rule reconciles.
    void noteNamesakes(size_t item, size_t target) { m_namesakes.emplace_back(item, target); }
    const std::vector<std::pair<size_t, size_t>>& namesakes() const { return m_namesakes; }

    /// Takes back every explanation from this one on.
    void forgetFrom(size_t explanation);
    /// Takes these links out of every explanation, and returns those that were best guesses.
    std::vector<Link> withdraw(const std::function<bool(const Link&)>& isMeant);

private:
    void takeWhatIsPlaced();
    void take(const Explanation& explanation);

    const Plan& m_plan;
    std::stop_token m_stop;
    mutable std::shared_ptr<const Outline> m_targetOutline;
    std::vector<Item> m_items;
    std::unordered_map<std::string_view, size_t> m_itemsByKey;
    std::unordered_map<std::string_view, size_t> m_targetsByKey;
    std::vector<bool> m_takenItems;
    std::vector<bool> m_takenTargets;
    std::vector<std::optional<size_t>> m_targetOf;
    std::vector<std::optional<size_t>> m_itemOf;
    std::vector<Explanation> m_explanations;
    size_t m_groupStart = 0;
    std::vector<std::pair<size_t, size_t>> m_namesakes;
    /// The plan with its drop rules switched off, made on first use.
    mutable PlanPtr m_undropped;
};

/// A buffer that a model makes for itself, such as position_ids or a causal mask.
bool isStale(std::string_view key, const Recipe& tensor);
/// Whether its name says that it is part of an adapter.
bool isAdapterTensor(const std::string& key);

} // namespace ckptscope::suggest
