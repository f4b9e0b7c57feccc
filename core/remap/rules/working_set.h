#pragma once

#include "core/model/architecture.h"
#include "core/remap/rule_runner.h"

#include <unordered_map>
#include <unordered_set>

namespace ckptscope::apply {

constexpr size_t mostExamples = 40;

/// The tensors in play while rules run, and the bookkeeping that every kind of rule shares.
class WorkingSet {
public:
    WorkingSet(const std::vector<NamedTensor>& weights, const std::vector<NamedTensor>* modelKeys, RuleContext context);

    void begin(size_t rule);
    RuleResults finish();

    std::vector<Item>& items() { return m_results.items; }
    /// Holds until the items change. Keys in conflict have several.
    std::unordered_multimap<std::string_view, const Item*> itemsByKey() const;
    RuleOutcome& outcome() { return m_results.outcomes[m_rule]; }
    /// The checkpoint's weights as saved.
    std::vector<Item> originals() const;

    const RuleContext& context() const { return m_context; }
    void setContext(const RuleContext& context);
    /// The checkpoint's config, which has no children if there is none.
    const Node& config() const;
    /// Null without a model.
    const std::vector<NamedTensor>* modelKeys() const { return m_modelKeys; }
    /// The model's tensor of this name, if it has one and its shape is known.
    Tensor expected(std::string_view key);
    /// From the model, or else from the checkpoint's config.
    std::optional<HeadCounts> headsAt(std::string_view key);
    Shape float8Block() const;

    /// As compilePattern and compileNumberingPattern, but {-1} is the last number among the keys in play.
    std::unique_ptr<const Pattern> pattern(Syntax syntax, const std::string& from, const std::string& to = {}) const;
    std::unique_ptr<const NumberingPattern> numberingPattern(const std::string& from, const std::string& to) const;

    /// Unset if the pattern does not match, or cannot rename this key, which is then reported.
    std::optional<std::string> newKey(const Pattern& pattern, const std::string& key);
    /// The current rule's renaming of an item.
    Item renamed(Item item, std::string key, bool isCopy = false);
    /// The current rule's operation on some items. Throws an Error if it does not suit them.
    Item derived(const std::vector<const Item*>& inputs, std::string key, const Operation& operation);
    /// For a tensor that would still load unchanged: makes it unreadable, so that it cannot.
    void makeUnreadable(Item& item, const std::string& why);
    /// The first problem of a rule is the one that is shown.
    void report(std::string problem);
    void block(std::string problem);

    /// Brings a source's tensor into play.
    void add(Item item);
    void keep(size_t modelKey);
    void noteFolded(const Item& item);
    void noteRemoval(const Item& item, bool dropped);
    /// By the source that this other rule has brought in.
    void noteOverridden(const Item& item, size_t sourceRule);
    void drop(const Pattern& pattern);
    /// Removes the items that went into others, and drops those that were only needed for them.
    void consume(const std::unordered_set<const Item*>& used, const std::unordered_set<const Item*>& unneeded);
    /// Removes what was already at the keys that the current rule has filled.
    void displaceOthers();

private:
    void count(const StagePtr& example);

    const std::vector<NamedTensor>& m_weights;
    const std::vector<NamedTensor>* m_modelKeys;
    RuleContext m_context;
    RuleResults m_results;
    size_t m_rule = 0;
    std::unordered_map<std::string_view, Tensor> m_expected;
    Architectures m_architectures{m_context.model, m_context.checkpoint};
    /// The current rule's results by what they were made from, so that tied tensors stay tied.
    std::map<std::tuple<std::vector<const Recipe*>, Operation>, Tensor> m_made;
};

/// As WorkingSet::newKey, for threads that keep outcomes of their own.
std::optional<std::string> rewritten(const Pattern& pattern, const std::string& key, RuleOutcome& outcome);
/// A rule's stage with its depth filled in. Throws an Error past the limit on that.
StagePtr chained(Stage stage);
/// Never null.
StagePtr stageOf(const Item& item);
/// The last stage that changed an item's values, other than by dequantizing or merging; or null.
const Stage* lastRearrangement(const Item& item);

/// An item for a tensor that is not the checkpoint's.
Item externalItem(Stage::Kind kind, const std::string& key, const Tensor& tensor);

/// Whether it is a map that neither copies, replaces nor counts from the end. Those go through runMaps.
bool onlyMoves(const Rule& rule);
void runMaps(const Rules& rules, size_t first, size_t end, WorkingSet& working);

} // namespace ckptscope::apply
