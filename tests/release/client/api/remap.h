#pragma once

#include "../checks.h"
#include "core/remap/apply/bench.h"
#include "core/remap/apply/lora_pairs.h"
#include "core/remap/effect.h"
#include "core/remap/funasr.h"
#include "core/remap/generalise.h"
#include "core/remap/lora_keys.h"
#include "core/remap/pattern.h"
#include "core/remap/plan.h"
#include "core/remap/pointing.h"
#include "core/remap/regrouping.h"
#include "core/remap/report.h"
#include "core/remap/rule.h"
#include "core/remap/rule_json.h"
#include "core/remap/rule_options.h"
#include "core/remap/rule_runner.h"
#include "core/remap/rule_words.h"
#include "core/remap/rules_file.h"
#include "core/remap/segment_matcher.h"
#include "core/remap/segment_pattern.h"
#include "core/remap/segment_syntax.h"
#include "core/remap/stage.h"
#include "core/remap/status.h"

namespace ckptscope::apply {

inline void checkRemap()
{
    // apply/bench.h
    static_assert(hasNames(mostExamples));
    hasConstructor<Bench, const std::vector<NamedTensor>&, const std::vector<NamedTensor>*, RuleContext>();
    hasMethod<void(size_t)>(&Bench::begin);
    hasMethod<RuleResults()>(&Bench::finish);
    hasMethod<std::vector<Item>&()>(&Bench::items);
    hasMethod<std::unordered_multimap<std::string_view, const Item*>() const>(&Bench::itemsByKey);
    hasMethod<RuleOutcome&()>(&Bench::outcome);
    hasMethod<std::vector<Item>() const>(&Bench::originals);
    hasMethod<const std::vector<NamedTensor>*() const>(&Bench::modelKeys);
    hasMethod<Tensor(std::string_view)>(&Bench::expected);
    hasMethod<std::optional<HeadCounts>(std::string_view)>(&Bench::headsAt);
    hasMethod<Shape() const>(&Bench::float8Block);
    hasMethod<std::optional<std::string>(const Pattern&, const std::string&)>(&Bench::newKey);
    hasMethod<Item(Item, std::string, bool)>(&Bench::renamed);
    hasMethod<Item(const std::vector<const Item*>&, std::string, const Operation&)>(&Bench::derived);
    hasMethod<void(Item&, const std::string&)>(&Bench::spoil);
    hasMethod<void(std::string)>(&Bench::report);
    hasMethod<void(std::string)>(&Bench::block);
    hasMethod<void(size_t)>(&Bench::keep);
    hasMethod<void(const Item&)>(&Bench::noteFolded);
    hasMethod<void(const Item&, bool)>(&Bench::noteRemoval);
    hasMethod<void(const Pattern&)>(&Bench::drop);
    hasMethod<void(const std::unordered_set<const Item*>&, const std::unordered_set<const Item*>&)>(&Bench::consume);
    hasMethod<void()>(&Bench::displaceOthers);
    hasFunction<std::optional<std::string>(const Pattern&, const std::string&, RuleOutcome&)>(rewritten);
    hasFunction<StagePtr(Stage)>(chained);
    hasFunction<StagePtr(const Item&)>(stageOf);
    hasFunction<const Stage*(const Item&)>(lastRearrangement);
    hasFunction<Item(Stage::Kind, const std::string&, const Tensor&)>(outsider);
    hasFunction<bool(const Rule&)>(onlyMoves);
    hasFunction<void(const Rules&, size_t, size_t, Bench&)>(runMaps);
    hasFunction<void(const MapRule&, Bench&)>(run);
    hasFunction<void(const DropRule&, Bench&)>(run);
    hasFunction<void(const KeepRule&, Bench&)>(run);
    hasFunction<void(const ScopeMapRule&, Bench&)>(run);
    hasFunction<void(const SplitRule&, Bench&)>(run);
    hasFunction<void(const JoinRule&, Bench&)>(run);
    hasFunction<void(const TransformRule&, Bench&)>(run);
    hasFunction<void(const MergeLoraRule&, Bench&)>(run);
    hasFunction<void(const DequantizeRule&, Bench&)>(run);
}

} // namespace ckptscope::apply

namespace ckptscope::apply::lora {

inline void checkRemap()
{
    // apply/lora_pairs.h
    startsWithFields<Pair, const Item*, const Item*, bool, Item*, std::optional<double>>(
        &Pair::a, &Pair::b, &Pair::isEmbedding, &Pair::weight, &Pair::alpha);
    static_assert(std::same_as<ItemsByKey, std::multimap<std::string, Item*>>);
    static_assert(std::same_as<Pairs, std::map<std::string, Pair, decltype(&naturalLess)>>);
    hasFunction<Pairs(const std::vector<Item>&, const std::string&)>(pairsIn);
    hasFunction<std::optional<bool>(const Pair&)>(transposedByShape);
    hasFunction<bool(const Pairs&, const LoraSettings&, const ItemsByKey&)>(squaresAreTransposed);
    hasFunction<std::string(const std::string&)>(modulePattern);
    hasFunction<double(const std::string&, const Pair&, const LoraSettings&)>(scaleOf);
}

} // namespace ckptscope::apply::lora

namespace ckptscope {

inline void checkRemap()
{
    // effect.h
    startsWithFields<Effect, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t>(
        &Effect::fixed, &Effect::placed, &Effect::broken, &Effect::replaced, &Effect::mismatched, &Effect::blocked,
        &Effect::kept);
    hasFunction<Effect(const Plan&, const Plan&)>(effectOf);
    hasFunction<std::string(const Effect&)>(describe);

    // funasr.h
    hasFunction<ScopeMapRule(std::string_view)>(parseScopePairs);
    hasFunction<Rule(std::string_view)>(parseScopeMap);
    hasFunction<Rules(std::string_view)>(parseExcludes);
    hasFunction<Rules(std::string_view)>(parseFunAsrSettings);
    hasFunction<std::string(const ScopeMapRule&)>(scopeMapText);
    hasFunction<bool(const ScopeMapRule::Pair&)>(isModuleFallback);

    // generalise.h
    hasFunction<std::vector<MapRule>(std::string_view, std::string_view)>(generalisations);
    startsWithFields<GroupPattern, std::string, std::vector<std::string>, bool>(
        &GroupPattern::whole, &GroupPattern::parts, &GroupPattern::isAnchored);
    static_assert(hasNames(countingIndex));
    hasFunction<std::vector<GroupPattern>(std::string_view, const std::vector<std::string>&, bool)>(
        groupGeneralisations);
    hasFunction<std::string(std::string_view, bool, const std::vector<std::string_view>&)>(shortestPattern);
    hasFunction<std::optional<MapRule>(const std::vector<std::string>&, const std::vector<std::string>&, bool)>(
        mapOfLayers);
    hasFunction<std::string(std::span<const std::string>)>(joined);
    hasFunction<std::string(std::string_view, bool)>(exactPattern);
    hasFunction<std::string(std::string_view, bool)>(allLayersPattern);

    // lora_keys.h
    startsWithFields<LoraFactor, std::string, std::string, bool, bool>(&LoraFactor::module, &LoraFactor::adapter,
                                                                       &LoraFactor::isA, &LoraFactor::isEmbedding);
    hasFunction<std::optional<LoraFactor>(const std::string&)>(loraFactorOf);
    hasFunction<std::string_view(const std::string&)>(otherAdapterKindOf);
    startsWithFields<UnwrappedKey, std::string, std::optional<std::string>, bool>(
        &UnwrappedKey::key, &UnwrappedKey::savedBy, &UnwrappedKey::isOriginal);
    hasFunction<UnwrappedKey(std::string_view)>(unwrapPeftKey);

    // pattern.h
    static_assert(countsFromZero(Syntax::Segments, Syntax::Prefix, Syntax::Regex));
    hasMethod<bool(std::string_view) const>(&Pattern::matches);
    hasMethod<std::optional<std::string>(std::string_view) const>(&Pattern::rewrite);
    hasFunction<std::unique_ptr<const Pattern>(Syntax, const std::string&, const std::string&)>(compilePattern);
    static_assert(std::derived_from<NumberingPattern, Pattern>);
    hasMethod<std::optional<std::string>(std::string_view, int64_t) const>(&NumberingPattern::rewriteNumbered);
    hasFunction<std::unique_ptr<const NumberingPattern>(const std::string&, const std::string&)>(
        compileNumberingPattern);
    hasFunction<std::string(const std::vector<std::string>&)>(alternativesText);
    hasFunction<std::string(std::string_view)>(escapePattern);

    // plan.h
    startsWithFields<Target, std::string, Status, Tensor, Tensor, std::vector<size_t>, std::vector<size_t>, std::string,
                     StagePtr>(&Target::key, &Target::status, &Target::expected, &Target::tensor, &Target::sources,
                               &Target::rules, &Target::reason, &Target::stage);
    hasMethod<bool() const>(&Target::isUnverified);
    startsWithFields<SourceFate, Status, std::vector<size_t>, std::optional<std::string>, std::vector<size_t>, bool,
                     std::string, bool, StagePtr>(&SourceFate::status, &SourceFate::targets, &SourceFate::finalKey,
                                                  &SourceFate::rules, &SourceFate::dropped, &SourceFate::reason,
                                                  &SourceFate::folded, &SourceFate::stage);
    startsWithFields<Plan, CheckpointPtr, CheckpointPtr, Rules, std::vector<Target>, std::vector<SourceFate>,
                     std::vector<RuleOutcome>, std::vector<Tensor>, Tally, Tally, int64_t, bool>(
        &Plan::checkpoint, &Plan::model, &Plan::rules, &Plan::targets, &Plan::sources, &Plan::outcomes,
        &Plan::extraState, &Plan::keys, &Plan::parameters, &Plan::unverified, &Plan::countsParameters);
    hasMethod<bool() const>(&Plan::hasProblems);
    hasMethod<const std::string&(size_t) const>(&Plan::sourceKey);
    hasMethod<std::vector<std::string>(const Target&) const>(&Plan::sourceKeys);
    hasMethod<double() const>(&Plan::loadedShare);
    static_assert(std::same_as<PlanPtr, std::shared_ptr<const Plan>>);
    hasFunction<Plan(CheckpointPtr, CheckpointPtr, Rules)>(makePlan);
    hasFunction<Plan(const Plan&, const Rules&)>(withRulesAdded);

    // pointing.h
    startsWithFields<Pointee, std::string, bool>(&Pointee::path, &Pointee::isKey);
    static_assert(std::equality_comparable<Pointee>);
    hasFunction<std::optional<std::string>(const Plan&, const Pointee&)>(currentPath);
    static_assert(countsFromZero(Reach::General, Reach::Scope, Reach::Key, Reach::Layers));
    startsWithFields<MappingRequest, Pointee, Pointee, std::optional<bool>, std::optional<bool>>(
        &MappingRequest::source, &MappingRequest::target, &MappingRequest::copy, &MappingRequest::replace);
    startsWithFields<Proposal, Reach, MapRule, Effect>(&Proposal::reach, &Proposal::rule, &Proposal::effect);
    hasFunction<std::vector<Proposal>(const Plan&, MappingRequest)>(proposeMappings);
    hasFunction<std::optional<Proposal>(const Plan&, const std::vector<Pointee>&, const std::vector<Pointee>&,
                                        const MapRule&)>(proposeForLayers);
    hasFunction<std::vector<std::string>(const Plan&, const std::vector<Pointee>&)>(currentPaths);
    hasFunction<size_t(const Rules&)>(placeForMerge);
    hasFunction<Rules(Rules, const Pointee&, bool)>(withDrop);
    hasFunction<Rules(Rules, const std::string&)>(withDrop);
    hasFunction<Rules(Rules, const std::string&)>(withKeep);
    hasFunction<Rules(Rules, const Pointee&, bool)>(withKeep);

    // regrouping.h
    startsWithFields<Regrouping, Rules, Effect>(&Regrouping::rules, &Regrouping::effect);
    hasFunction<std::optional<Regrouping>(const Plan&, std::vector<Pointee>, std::vector<Pointee>)>(proposeRegrouping);
    hasFunction<TransformRule(const Plan&, const std::string&, Transform)>(proposeTransform);

    // report.h
    startsWithFields<KeyGroup, Status, bool, std::string, std::string, std::vector<size_t>>(
        &KeyGroup::status, &KeyGroup::inModel, &KeyGroup::name, &KeyGroup::detail, &KeyGroup::members);
    hasFunction<std::vector<KeyGroup>(const Plan&)>(groupDifferences);
    hasFunction<std::vector<std::string>(const Plan&)>(notesOn);
    hasFunction<std::vector<std::string>(const Plan&)>(ruleNotes);
    hasFunction<std::string(const Plan&, size_t)>(ruleProblem);
    hasFunction<std::string(const Plan&)>(unverifiedNote);
    hasFunction<std::vector<std::string>(const Plan&, const Stage&)>(chainLines);
    hasFunction<std::vector<std::string>(const Plan&)>(unmatchedCounts);
    hasFunction<std::string(const Plan&)>(outcomeText);
    hasFunction<std::string(const Plan&)>(loadedText);
    hasFunction<std::string(double)>(shareText);
    hasFunction<std::string(const Checkpoint&)>(summaryOf);
    hasFunction<std::string(const Recipe&)>(typeText);

    // rule.h
    startsWithFields<MapRule, std::string, std::string, Syntax, bool, bool, bool>(
        &MapRule::from, &MapRule::to, &MapRule::syntax, &MapRule::copy, &MapRule::replace, &MapRule::original);
    static_assert(std::equality_comparable<MapRule>);
    startsWithFields<DropRule, std::string, Syntax>(&DropRule::keys, &DropRule::syntax);
    static_assert(std::equality_comparable<DropRule>);
    startsWithFields<KeepRule, std::string, Syntax>(&KeepRule::keys, &KeepRule::syntax);
    static_assert(std::equality_comparable<KeepRule>);
    startsWithFields<ScopeMapRule, std::vector<ScopeMapRule::Pair>>(&ScopeMapRule::pairs);
    startsWithFields<ScopeMapRule::Pair, std::string, std::string>(&ScopeMapRule::Pair::source,
                                                                   &ScopeMapRule::Pair::target);
    static_assert(std::equality_comparable<ScopeMapRule::Pair>);
    static_assert(std::equality_comparable<ScopeMapRule>);
    startsWithFields<SplitRule, std::string, std::vector<std::string>, Syntax, bool, int64_t, Shape, int64_t>(
        &SplitRule::from, &SplitRule::to, &SplitRule::syntax, &SplitRule::unstack, &SplitRule::dim, &SplitRule::sizes,
        &SplitRule::groups);
    static_assert(std::equality_comparable<SplitRule>);
    startsWithFields<JoinRule, std::vector<std::string>, std::string, Syntax, bool, int64_t, int64_t>(
        &JoinRule::from, &JoinRule::to, &JoinRule::syntax, &JoinRule::stack, &JoinRule::dim, &JoinRule::groups);
    static_assert(std::equality_comparable<JoinRule>);
    startsWithFields<Transpose, Shape, Shape>(&Transpose::dims, &Transpose::order);
    static_assert(std::equality_comparable<Transpose>);
    startsWithFields<Reshape, std::optional<Shape>>(&Reshape::shape);
    static_assert(std::equality_comparable<Reshape>);
    startsWithFields<SwapHalves, int64_t>(&SwapHalves::dim);
    static_assert(std::equality_comparable<SwapHalves>);
    startsWithFields<RopePermute, bool, std::optional<int64_t>, std::optional<int64_t>, int64_t>(
        &RopePermute::toHalves, &RopePermute::heads, &RopePermute::headSize, &RopePermute::dim);
    static_assert(std::equality_comparable<RopePermute>);
    startsWithFields<Resize, int64_t, std::optional<int64_t>, std::optional<Padding>>(&Resize::dim, &Resize::size,
                                                                                      &Resize::padding);
    static_assert(std::equality_comparable<Resize>);
    static_assert(startsWithAlternatives<Transform, Transpose, Reshape, SwapHalves, RopePermute, Resize>());
    startsWithFields<TransformRule, std::string, Transform, Syntax>(&TransformRule::keys, &TransformRule::transform,
                                                                    &TransformRule::syntax);
    static_assert(std::equality_comparable<TransformRule>);
    hasConstructor<AdapterPath, std::filesystem::path>();
    hasMethod<const std::filesystem::path&() const>(&AdapterPath::path);
    hasMethod<const Adapter&() const>(&AdapterPath::open);
    hasMethod<bool(const AdapterPath&) const>(&AdapterPath::operator==);
    startsWithFields<MergeLoraRule, std::optional<AdapterPath>, LoraSettings, std::string>(
        &MergeLoraRule::adapter, &MergeLoraRule::settings, &MergeLoraRule::name);
    static_assert(std::equality_comparable<MergeLoraRule>);
    startsWithFields<DequantizeRule, Shape>(&DequantizeRule::block);
    static_assert(std::equality_comparable<DequantizeRule>);
    static_assert(startsWithAlternatives<decltype(Rule::action), MapRule, DropRule, KeepRule, ScopeMapRule, SplitRule,
                                         JoinRule, TransformRule, MergeLoraRule, DequantizeRule>());
    startsWithFields<Rule, decltype(Rule::action), bool, std::string>(&Rule::action, &Rule::enabled, &Rule::note);
    static_assert(std::equality_comparable<Rule>);
    static_assert(std::same_as<Rules, std::vector<Rule>>);
    hasFunction<std::string_view(const Rule&)>(kindName);
    hasFunction<std::string(const Rule&)>(describe);
    hasFunction<void(const Rule&)>(validate);
    hasFunction<bool(const Rule&)>(changesTensors);

    // rule_json.h
    hasFunction<Rule(const Json&, const std::filesystem::path&)>(parseRule);
    hasFunction<Json(const Rule&, const std::filesystem::path&)>(ruleJson);

    // rule_options.h
    startsWithFields<RuleOptions, std::vector<std::string>, std::optional<std::string>, std::optional<std::string>,
                     std::vector<std::string>, bool, std::vector<std::string>, std::optional<double>>(
        &RuleOptions::files, &RuleOptions::scopeMap, &RuleOptions::excludes, &RuleOptions::inlineRules,
        &RuleOptions::dequantize, &RuleOptions::adapters, &RuleOptions::loraAlpha);
    hasFunction<Rules(const RuleOptions&)>(loadRules);

    // rule_runner.h
    startsWithFields<Item, std::string, Tensor, std::vector<size_t>, std::vector<size_t>, bool, StagePtr>(
        &Item::key, &Item::tensor, &Item::sources, &Item::rules, &Item::isCopy, &Item::stage);
    startsWithFields<RuleOutcome, int64_t, std::string, bool, std::vector<StagePtr>>(
        &RuleOutcome::hits, &RuleOutcome::problem, &RuleOutcome::blocksExport, &RuleOutcome::examples);
    startsWithFields<Removal, size_t, bool>(&Removal::rule, &Removal::dropped);
    startsWithFields<RuleResults, std::vector<Item>, std::vector<RuleOutcome>, std::vector<std::optional<Removal>>,
                     std::vector<std::optional<size_t>>, std::vector<bool>>(&RuleResults::items, &RuleResults::outcomes,
                                                                            &RuleResults::removals,
                                                                            &RuleResults::keptBy, &RuleResults::folded);
    startsWithFields<RuleContext, const Checkpoint*, const Checkpoint*>(&RuleContext::checkpoint, &RuleContext::model);
    hasFunction<RuleResults(const Rules&, const std::vector<NamedTensor>&, const std::vector<NamedTensor>*,
                            const RuleContext&)>(runRules);

    // rules_file.h
    hasFunction<Rules(const ByteSource&)>(readRules);
    hasFunction<std::string(const Rules&, const std::filesystem::path&)>(rulesText);

    // segment_pattern.h
    hasFunction<std::unique_ptr<const Pattern>(const std::string&, const std::string&)>(compileSegmentPattern);

    // stage.h
    static_assert(std::same_as<StagePtr, std::shared_ptr<const Stage>>);
    startsWithFields<Stage, Stage::Kind, std::string, Tensor, size_t, std::shared_ptr<const Operation>,
                     std::vector<StagePtr>, std::optional<size_t>, int>(&Stage::kind, &Stage::key, &Stage::tensor,
                                                                        &Stage::rule, &Stage::operation, &Stage::inputs,
                                                                        &Stage::firstMap, &Stage::depth);
    static_assert(countsFromZero(Stage::Kind::Rule, Stage::Kind::Checkpoint, Stage::Kind::Adapter, Stage::Kind::Model));

    // status.h
    static_assert(countsFromZero(Status::Excluded, Status::Matched, Status::Unexpected, Status::Missing,
                                 Status::ShapeMismatch, Status::Unreadable, Status::Conflict));
    static_assert(hasNames(allStatuses));
    hasFunction<bool(Status)>(isProblem);
    startsWithFields<StatusNames, std::string_view, std::string_view, std::string_view>(
        &StatusNames::id, &StatusNames::label, &StatusNames::symbol);
    hasFunction<StatusNames(Status)>(namesOf);
    hasMethod<int64_t&(Status)>(&Tally::operator[]);
    hasMethod<int64_t(Status) const>(&Tally::operator[]);
    hasMethod<int64_t() const>(&Tally::total);
    hasMethod<int64_t() const>(&Tally::problems);
}

} // namespace ckptscope

namespace ckptscope::words {

inline void checkRemap()
{
    // rule_words.h
    static_assert(hasNames(syntaxNames));
    static_assert(hasNames(paddingNames));
    static_assert(hasNames(rotaryNames));
}

} // namespace ckptscope::words

namespace ckptscope::segments {

inline void checkRemap()
{
    // segment_matcher.h
    static_assert(std::same_as<Parts, std::span<const std::string_view>>);
    startsWithFields<Capture, const Token*, std::string_view, size_t>(&Capture::token, &Capture::text,
                                                                      &Capture::option);
    hasConstructor<Matcher, bool>();
    hasMethod<std::optional<size_t>(std::span<const Segment>, Parts)>(&Matcher::match);
    hasMethod<const std::vector<Capture>&() const>(&Matcher::captures);
    hasMethod<void(const Capture&)>(&Matcher::add);
    hasMethod<void()>(&Matcher::clear);

    // segment_syntax.h
    startsWithFields<Range, int64_t, int64_t>(&Range::first, &Range::last);
    startsWithFields<Term, int64_t, std::string>(&Term::factor, &Term::name);
    startsWithFields<Token, Token::Kind, std::string, std::vector<std::string>, std::vector<Range>, std::vector<Term>>(
        &Token::kind, &Token::text, &Token::options, &Token::ranges, &Token::terms);
    static_assert(countsFromZero(Token::Kind::Literal, Token::Kind::Star, Token::Kind::DoubleStar, Token::Kind::Choice,
                                 Token::Kind::Index));
    static_assert(std::same_as<Segment, std::vector<Token>>);
    startsWithFields<Parsed, bool, bool, std::vector<Segment>>(&Parsed::atStart, &Parsed::atEnd, &Parsed::segments);
    static_assert(countsFromZero(Side::From, Side::To));
    hasFunction<Parsed(std::string_view, Side)>(parse);
    hasFunction<void(std::string_view, std::string_view)>(reject);
}

} // namespace ckptscope::segments
