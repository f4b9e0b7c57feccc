#pragma once

#include "../checks.h"
#include "core/suggest/assignment.h"
#include "core/suggest/bare_key.h"
#include "core/suggest/edits.h"
#include "core/suggest/findings.h"
#include "core/suggest/fix_builder.h"
#include "core/suggest/investigation.h"
#include "core/suggest/layers.h"
#include "core/suggest/lexicon.h"
#include "core/suggest/outline.h"
#include "core/suggest/pairing.h"
#include "core/suggest/ranks.h"
#include "core/suggest/regroup_writer.h"
#include "core/suggest/regrouping_lead.h"
#include "core/suggest/renames.h"
#include "core/suggest/route.h"
#include "core/suggest/rule_writer.h"
#include "core/suggest/selectors.h"
#include "core/suggest/steps.h"
#include "core/suggest/units.h"

namespace ckptscope::suggest {

inline void checkSuggest()
{
    // assignment.h
    startsWithFields<Match, Unit, Unit, Change, double, bool, bool>(
        &Match::from, &Match::to, &Match::change, &Match::nameScore, &Match::isClear, &Match::isInLayer);
    startsWithFields<Partners, std::vector<std::optional<size_t>>, std::vector<std::optional<size_t>>>(
        &Partners::ofSource, &Partners::ofTarget);
    hasFunction<std::vector<Match>(const Outline&, const Outline&, const Region&, Partners&,
                                   const std::function<bool(size_t, size_t)>&)>(assignModules);

    // bare_key.h
    startsWithFields<BareKey, std::string, std::vector<std::string>, std::string, bool, bool>(
        &BareKey::key, &BareKey::wrappers, &BareKey::spelling, &BareKey::hasPeft, &BareKey::isOriginal);
    hasFunction<BareKey(const std::string&)>(bareKeyOf);
    static_assert(std::same_as<BareKeys, std::map<std::string, std::vector<std::pair<size_t, BareKey>>, std::less<>>>);
    hasFunction<void(Pairing&, const BareKeys::mapped_type&, const BareKeys::mapped_type&, const std::optional<Lead>&)>(
        linkTwins);

    // edits.h
    hasFunction<std::vector<std::vector<MapRule>>(const std::vector<Renaming>&, size_t)>(editsFor);

    // fix_builder.h
    hasConstructor<FixBuilder, const Pairing&>();
    hasMethod<const Plan&() const>(&FixBuilder::plan);
    hasMethod<std::optional<Fix>(const Option&)>(&FixBuilder::add);

    // investigation.h
    hasFunction<Pairing(const Plan&, const std::stop_token&)>(investigate);

    // layers.h
    startsWithFields<Region, size_t, size_t, bool>(&Region::from, &Region::to, &Region::isDoubtful);
    static_assert(std::same_as<KnownPartner, std::function<std::optional<size_t>(size_t)>>);
    hasFunction<std::vector<Region>(const Outline&, const Outline&, const Region&, const KnownPartner&)>(pairLayers);

    // lexicon.h
    static_assert(std::same_as<Names, std::set<std::string, std::less<>>>);
    startsWithFields<Meaning, std::map<std::string, double, std::less<>>, std::vector<int64_t>, std::vector<int64_t>,
                     bool>(&Meaning::features, &Meaning::order, &Meaning::numbers, &Meaning::isConvention);
    hasMethod<bool(std::string_view) const>(&Meaning::has);
    hasFunction<double(const Meaning&, const Meaning&)>(similarity);
    hasFunction<bool(const Meaning&, const Meaning&)>(diverge);
    static_assert(std::same_as<decltype(Lexicon::fusions), std::vector<std::vector<std::string>>>);
    static_assert(std::same_as<decltype(Lexicon::respellings), std::map<std::string, std::string>>);
    static_assert(std::same_as<decltype(Lexicon::wrappers), Names>);
    static_assert(std::same_as<decltype(Lexicon::stale), Names>);
    static_assert(std::same_as<decltype(Lexicon::interleaved), Names>);
    static_assert(std::same_as<decltype(Lexicon::pairedRotary), Names>);
    hasFunction<const Lexicon&()>(Lexicon::get);
    hasMethod<Meaning(std::string_view) const>(&Lexicon::meaningOf);
    hasMethod<bool(const Meaning&, const Meaning&) const>(&Lexicon::contradict);
    hasMethod<bool(const Meaning&, const Meaning&) const>(&Lexicon::scopesContradict);
    hasMethod<std::string_view(std::string_view) const>(&Lexicon::roleOf);
    hasMethod<std::string_view(std::string_view) const>(&Lexicon::moduleOf);
    hasMethod<bool(std::string_view) const>(&Lexicon::isSecondCopy);

    // outline.h
    startsWithFields<Module, std::string, std::map<std::string_view, size_t>, std::string_view, size_t,
                     std::optional<size_t>, bool, bool>(&Module::path, &Module::keys, &Module::mainRole, &Module::scope,
                                                        &Module::previous, &Module::isMatrix, &Module::isIncidental);
    startsWithFields<Scope, std::string, size_t, std::vector<size_t>, std::vector<size_t>, int64_t, int64_t, bool,
                     bool>(&Scope::path, &Scope::parent, &Scope::children, &Scope::modules, &Scope::mass,
                           &Scope::matrices, &Scope::isLayer, &Scope::holdsLayers);
    hasConstructor<Outline, std::vector<NamedTensor>>();
    hasMethod<const std::vector<Module>&() const>(&Outline::modules);
    hasMethod<const std::vector<Scope>&() const>(&Outline::scopes);
    hasMethod<const Recipe&(size_t) const>(&Outline::tensorOf);
    hasMethod<const Recipe&(const Module&) const>(&Outline::mainTensorOf);
    hasMethod<size_t(size_t) const>(&Outline::moduleOf);
    hasMethod<bool(size_t, size_t) const>(&Outline::holds);
    hasMethod<bool(size_t) const>(&Outline::isInLayer);
    hasMethod<bool() const>(&Outline::hasDeclaredOrder);
    hasFunction<std::string(std::string_view)>(templateOf);
    hasFunction<std::string_view(std::string_view, std::string_view)>(relativePath);

    // pairing.h
    static_assert(countsFromZero(Change::None, Change::Reshaped, Change::Transposed, Change::Resized));
    hasFunction<std::optional<Change>(const Recipe&, const Recipe&)>(changeBetween);
    hasFunction<std::optional<Change>(const Shape&, const Shape&)>(changeBetween);
    hasFunction<std::optional<size_t>(const Shape&, const Shape&)>(onlyDifference);
    startsWithFields<Link, std::vector<size_t>, std::vector<size_t>, Change, size_t, bool, bool, size_t, int64_t,
                     std::optional<Padding>>(&Link::items, &Link::targets, &Link::change, &Link::parts,
                                             &Link::isStacked, &Link::isCopy, &Link::original, &Link::groups,
                                             &Link::padding);
    hasMethod<bool() const>(&Link::isSimple);
    startsWithFields<Option, Fix, std::vector<Link>, std::vector<size_t>, std::vector<size_t>>(
        &Option::fix, &Option::links, &Option::dropped, &Option::kept);
    startsWithFields<Lead, Cause, Confidence, std::string, std::vector<Option>, std::vector<size_t>,
                     std::vector<size_t>>(&Lead::cause, &Lead::confidence, &Lead::why, &Lead::options, &Lead::items,
                                          &Lead::targets);
    hasMethod<std::span<const Link>() const>(&Lead::links);
    hasFunction<Lead(Cause, Confidence, std::string, const std::vector<size_t>&)>(dropping);
    hasFunction<Lead(Cause, Confidence, std::string, const std::vector<size_t>&, std::vector<size_t>)>(keeping);
    hasConstructor<Pairing, const Plan&, std::stop_token>();
    hasMethod<const Plan&() const>(&Pairing::plan);
    hasMethod<const std::vector<Item>&() const>(&Pairing::items);
    hasMethod<const std::vector<NamedTensor>&() const>(&Pairing::targets);
    hasMethod<const Outline&() const>(&Pairing::targetOutline);
    hasMethod<Outline() const>(&Pairing::sourceOutline);
    hasMethod<void() const>(&Pairing::checkStop);
    hasMethod<bool(size_t) const>(&Pairing::isFreeItem);
    hasMethod<bool(size_t) const>(&Pairing::isFreeTarget);
    hasMethod<std::vector<size_t>() const>(&Pairing::freeItems);
    hasMethod<std::vector<size_t>() const>(&Pairing::freeTargets);
    hasMethod<std::optional<size_t>(size_t) const>(&Pairing::targetOf);
    hasMethod<std::optional<size_t>(size_t) const>(&Pairing::itemOf);
    hasMethod<const Recipe*(std::string_view) const>(&Pairing::itemNamed);
    hasMethod<const Recipe*(std::string_view) const>(&Pairing::targetNamed);
    hasMethod<void(Lead)>(&Pairing::add);
    hasMethod<void(Cause, Confidence, std::string, Link)>(&Pairing::addLink);
    hasMethod<const std::vector<Lead>&() const>(&Pairing::leads);
    hasMethod<void()>(&Pairing::startGroup);
    hasMethod<void(size_t, size_t)>(&Pairing::noteNamesakes);
    hasMethod<const std::vector<std::pair<size_t, size_t>>&() const>(&Pairing::namesakes);
    hasMethod<void(size_t)>(&Pairing::forgetFrom);
    hasFunction<bool(std::string_view, const Recipe&)>(isStale);
    hasFunction<bool(const std::string&)>(isAdapterTensor);

    // ranks.h
    startsWithFields<Rank, size_t, size_t>(&Rank::place, &Rank::among);
    hasMethod<bool(const Rank&) const>(&Rank::agrees);
    startsWithFields<Ranks, Rank, Rank, Rank, bool, std::array<size_t, 2>>(
        &Ranks::running, &Ranks::declared, &Ranks::numbered, &Ranks::isInner, &Ranks::levels);
    hasMethod<bool(const Ranks&) const>(&Ranks::crossesLevels);
    hasFunction<bool(const Outline&, size_t, size_t)>(isInner);
    hasFunction<std::vector<Ranks>(const std::vector<Unit>&, const Outline&, size_t)>(ranksOf);

    // regroup_writer.h
    hasFunction<Rules(std::vector<Regroup>, Keys&)>(writeRegroups);

    // regrouping_lead.h
    hasFunction<Lead(const Match&, const Link&, const Outline&, const std::optional<HeadCounts>&)>(regroupingLead);

    // renames.h
    startsWithFields<Renaming, std::string, std::string, Renaming::Need, Tensor>(&Renaming::name, &Renaming::goal,
                                                                                 &Renaming::need, &Renaming::tensor);
    static_assert(
        countsFromZero(Renaming::Need::Stay, Renaming::Need::Later, Renaming::Need::Either, Renaming::Need::Now));
    static_assert(std::same_as<ModelKeys, std::unordered_map<std::string_view, const Recipe*>>);
    hasFunction<Rules(std::vector<Renaming>&, const ModelKeys&, const std::function<void()>&)>(writeRenames);

    // route.h
    static_assert(std::same_as<Keys, std::vector<std::string>>);
    startsWithFields<Regroup, Rule, std::string, Keys, Keys, Keys, Keys>(
        &Regroup::kind, &Regroup::scope, &Regroup::from, &Regroup::to, &Regroup::used, &Regroup::made);
    static_assert(std::same_as<decltype(Route::goals), Keys>);
    hasConstructor<Route, const Link&, const Pairing&, const ModelKeys&>();
    hasMethod<const std::string&() const>(&Route::whole);
    hasMethod<bool() const>(&Route::splits);
    hasMethod<std::vector<Regroup>() const>(&Route::steps);

    // rule_writer.h
    hasConstructor<RuleWriter, const Pairing&>();
    hasMethod<Rules(const std::vector<Link>&)>(&RuleWriter::write);
    hasMethod<Rules(const std::vector<size_t>&)>(&RuleWriter::drop);
    hasMethod<Rules(const std::vector<size_t>&) const>(&RuleWriter::keep);

    // selectors.h
    hasFunction<std::vector<std::string>(std::string_view, const std::vector<std::string_view>&)>(selectorsFor);
    hasFunction<std::optional<std::string>(const std::vector<std::string>&)>(alternativesOf);
    hasFunction<Rules(Rules, const std::function<bool(const Rules&)>&)>(mergeAlternatives);
    hasFunction<std::vector<std::string>(const std::vector<std::string>&, std::vector<std::string>)>(patternsFor);
    hasFunction<Rules(const Rule&, const std::vector<std::string>&, std::vector<std::string>)>(rulesFor);

    // steps.h
    hasFunction<void(Pairing&)>(explainObstacles);
    hasFunction<void(Pairing&)>(pairByName);
    hasFunction<bool(Pairing&)>(explainOtherWidth);
    hasFunction<void(Pairing&)>(pairMovedScopes);
    hasFunction<void(Pairing&)>(pairByStructure);
    hasFunction<bool(const Pairing&, size_t)>(areRelated);
    hasFunction<void(Pairing&)>(explainTies);
    hasFunction<void(Pairing&)>(explainTheRest);
    hasFunction<std::vector<Finding>(const Plan&)>(questionsOn);
    hasFunction<bool(Pairing&, size_t, size_t, Cause, Confidence, const std::string&)>(linkPair);
    hasFunction<bool(std::string_view, const Shape&, const Shape&)>(isGrownVocabulary);

    // units.h
    startsWithFields<Unit, std::vector<size_t>, size_t, bool, std::map<std::string_view, std::optional<Shape>>,
                     std::string_view, std::string, Meaning, bool>(&Unit::modules, &Unit::parts, &Unit::isStacked,
                                                                   &Unit::shapes, &Unit::mainRole, &Unit::path,
                                                                   &Unit::meaning, &Unit::isGuess);
    hasMethod<bool() const>(&Unit::isSingle);
    hasMethod<const std::optional<Shape>&() const>(&Unit::shape);
    hasFunction<std::vector<Unit>(const Outline&, const std::vector<size_t>&, std::string_view)>(singleUnits);
    hasFunction<std::vector<Unit>(const std::vector<Unit>&, const std::vector<Unit>&)>(compositeUnits);
}

} // namespace ckptscope::suggest

namespace ckptscope {

inline void checkSuggest()
{
    // findings.h
    static_assert(countsFromZero(Cause::WrongRoot, Cause::Unrelated, Cause::Conflict, Cause::Unreadable,
                                 Cause::NeverSaved, Cause::LoraPairs, Cause::Float8Scales, Cause::Wrapper, Cause::Peft,
                                 Cause::Spelling, Cause::MovedScope, Cause::Renamed, Cause::Reshaped, Cause::Transposed,
                                 Cause::Fused, Cause::Stacked, Cause::Vocabulary, Cause::TiedHead, Cause::TiedApart,
                                 Cause::StaleBuffer, Cause::NewLora, Cause::NewHead, Cause::OtherDepth,
                                 Cause::OtherWidth, Cause::OtherShape, Cause::NotInCheckpoint, Cause::NotInModel,
                                 Cause::SecondCopy, Cause::Rotary, Cause::SquareTranspose, Cause::QkvLayout));
    hasFunction<std::string_view(Cause)>(idOf);
    static_assert(countsFromZero(Confidence::Certain, Confidence::Question, Confidence::None));
    startsWithFields<Fix, std::string, Rules, std::optional<size_t>, std::optional<std::string>, bool, Effect>(
        &Fix::label, &Fix::rules, &Fix::position, &Fix::root, &Fix::needsEditing, &Fix::effect);
    hasMethod<Rules(Rules) const>(&Fix::appliedTo);
    startsWithFields<Finding, Cause, Confidence, std::string, std::vector<size_t>, std::vector<size_t>,
                     std::vector<Fix>, Status, std::string, std::string>(
        &Finding::cause, &Finding::confidence, &Finding::why, &Finding::targets, &Finding::sources, &Finding::fixes,
        &Finding::status, &Finding::modelKeys, &Finding::checkpointKeys);
    hasMethod<size_t() const>(&Finding::size);
    hasMethod<std::string() const>(&Finding::identity);
    startsWithFields<Diagnosis, std::vector<Finding>, std::optional<Diagnosis::Together>>(&Diagnosis::findings,
                                                                                          &Diagnosis::allCertain);
    startsWithFields<Diagnosis::Together, Rules, Effect>(&Diagnosis::Together::rules, &Diagnosis::Together::effect);
    static_assert(hasNames(uncertainMark));
    startsWithFields<BestGuess, std::vector<Finding>, std::vector<Finding>, Rules>(
        &BestGuess::suggestions, &BestGuess::unexplained, &BestGuess::rules);
    hasFunction<bool(const Fix&)>(isRunnable);
    hasFunction<std::string(const Finding&)>(headingOf);
    hasFunction<Diagnosis(const Plan&, const std::stop_token&)>(diagnose);
    hasFunction<BestGuess(const Plan&)>(guessRules);
    hasFunction<std::vector<std::string>(const Rules&)>(uncertainRuleNotes);
    hasFunction<std::vector<Finding>(const Plan&)>(openQuestions);
}

} // namespace ckptscope
