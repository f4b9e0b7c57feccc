#include "core/suggest/outline/lexicon.h"

#include "core/tensor/key_path.h"
#include "core/text/json.h"
#include "core/text/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ckptscope::suggest {
namespace {

constexpr std::string_view lexiconText =
#include "embedded/lexicon.json"
    ;

constexpr double fillerWeight = 0.15;
constexpr double spellingWeight = 0.25;
constexpr size_t longestPhrase = 6;
/// Words that the lexicon lacks count as one if they begin alike.
constexpr size_t stemLength = 5;
constexpr int64_t middleOfLayer = 50;

/// "LayerNorm1" is layer, norm and 1.
std::vector<std::string> wordsOf(std::string_view text)
{
    std::vector<std::string> words;
    unsigned char previous = '_';
    for (const unsigned char letter : text) {
        const auto isSeparator = [](unsigned char each) {
            return each == '_' || each == '-' || each == '.' || each == '/';
        };
        if (!isSeparator(letter)) {
            if (isSeparator(previous) || (std::isdigit(letter) != 0) != (std::isdigit(previous) != 0) ||
                (std::isupper(letter) != 0 && std::islower(previous) != 0)) {
                words.emplace_back();
            }
            words.back() += static_cast<char>(std::tolower(letter));
        }
        previous = letter;
    }
    return words;
}

bool differWithinAny(const std::vector<Names>& groups, const Meaning& first, const Meaning& second)
{
    return std::ranges::any_of(groups, [&](const Names& group) {
        const auto in = [](const Meaning& meaning) {
            return [&meaning](const std::string& idea) { return meaning.has(idea); };
        };
        return std::ranges::any_of(group, in(first)) && std::ranges::any_of(group, in(second)) &&
               std::ranges::none_of(group,
                                    [&](const std::string& idea) { return first.has(idea) && second.has(idea); });
    });
}

} // namespace

double similarity(const Meaning& first, const Meaning& second)
{
    const auto product = [](const Meaning& left, const Meaning& right) {
        double sum = 0;
        for (const auto& [feature, weight] : left.features) {
            const auto found = right.features.find(feature);
            sum += found == right.features.end() ? 0 : weight * found->second;
        }
        return sum;
    };
    // Two names of nothing but filler are not thereby alike.
    constexpr double least = 0.5;
    return product(first, second) /
           std::sqrt(std::max(product(first, first), least) * std::max(product(second, second), least));
}

bool diverge(const Meaning& first, const Meaning& second)
{
    const auto hasOwn = [](const Meaning& own, const Meaning& other) {
        return std::ranges::any_of(
            own.features, [&other](const auto& feature) { return feature.second == 1 && !other.has(feature.first); });
    };
    return hasOwn(first, second) && hasOwn(second, first);
}

const Lexicon& Lexicon::get()
{
    static const Lexicon lexicon;
    return lexicon;
}

Lexicon::Lexicon()
{
    const Json json = parseJson(lexiconText, "lexicon.json");
    for (const auto& [concepts, phrases] : json["synonyms"].items()) {
        const auto each = split(concepts, ' ');
        for (const Json& phrase : phrases) {
            m_concepts[phrase.get<std::string>()].assign(each.begin(), each.end());
        }
    }
    for (const auto& [role, names] : json["roles"].items()) {
        for (const Json& name : names) {
            m_roles[name.get<std::string>()] = role;
        }
    }
    json["order"].get_to(m_order);
    json["exclusive"].get_to(m_exclusive);
    json["exclusiveScopes"].get_to(m_exclusiveScopes);
    json["filler"].get_to(m_filler);
    json["conventions"].get_to(m_conventions);
    json["secondCopies"].get_to(m_secondCopies);
    json["borrowed"].get_to(m_borrowed);
    json["fusions"].get_to(fusions);
    json["respellings"].get_to(respellings);
    json["wrappers"].get_to(wrappers);
    json["stale"].get_to(stale);
    json["interleaved"].get_to(interleaved);
    json["pairedRotary"].get_to(pairedRotary);
}

Meaning Lexicon::meaningOf(std::string_view path) const
{
    Meaning meaning;
    for (const std::string_view segment : split(path, '.')) {
        addSegment(segment, meaning);
    }
    return meaning;
}

void Lexicon::addSegment(std::string_view segment, Meaning& meaning) const
{
    const std::vector<std::string> words = wordsOf(segment);
    std::vector<int64_t> places;
    int64_t number = -1;
    for (size_t at = 0, length = 0; at < words.size(); at += length) {
        std::string phrase;
        for (length = std::min(longestPhrase, words.size() - at);; --length) {
            phrase = fmt::format("{}", fmt::join(std::span(words).subspan(at, length), "_"));
            if (length == 1 || m_concepts.contains(phrase)) {
                break;
            }
        }
        if (const auto known = m_concepts.find(phrase); known != m_concepts.end()) {
            for (const std::string& idea : known->second) {
                meaning.features[idea] = 1;
                if (const auto place = m_order.find(idea); place != m_order.end()) {
                    places.push_back(place->second);
                }
            }
            meaning.features["'" + phrase] = spellingWeight;
            meaning.isConvention = meaning.isConvention || m_conventions.contains(phrase);
        } else if (const auto value = parseNatural(phrase)) {
            number = meaning.numbers.emplace_back(*value);
        } else {
            meaning.features["'" + phrase.substr(0, stemLength)] = m_filler.contains(phrase) ? fillerWeight : 1;
        }
    }
    meaning.order.push_back(places.empty()
                                ? middleOfLayer
                                : std::accumulate(places.begin(), places.end(), int64_t{0}) / std::ssize(places));
    meaning.order.push_back(number);
}

bool Lexicon::contradict(const Meaning& first, const Meaning& second) const
{
    return !first.isConvention && !second.isConvention && differWithinAny(m_exclusive, first, second);
}

bool Lexicon::scopesContradict(const Meaning& first, const Meaning& second) const
{
    return contradict(first, second) || differWithinAny(m_exclusiveScopes, first, second);
}

std::string_view Lexicon::roleOf(std::string_view leaf) const
{
    const auto found = m_roles.find(leaf);
    return found == m_roles.end() ? std::string_view() : found->second;
}

std::string_view Lexicon::moduleOf(std::string_view key) const
{
    return roleOf(lastSegment(key)).empty() ? key : parentPath(key);
}

bool Lexicon::isSecondCopy(std::string_view path) const
{
    return std::ranges::any_of(wordsOf(path),
                               [this](const std::string& word) { return m_secondCopies.contains(word); });
}

} // namespace ckptscope::suggest
