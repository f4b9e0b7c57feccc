#include "core/learn/stencil.h"

#include "core/io/error.h"
#include "core/remap/rule_json.h"
#include "core/tensor/fold.h"
#include "core/text/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace ckptscope::learn {
namespace {

/// For each number of a text, its values in all the bundles.
using Columns = std::vector<Shape>;

Columns columnsOf(const Bundles& bundles, Keys Bundle::* side, size_t index)
{
    Columns columns;
    for (const Bundle* bundle : bundles) {
        const Shape numbers = numbersIn((bundle->*side)[index]);
        columns.resize(numbers.size());
        for (size_t place = 0; place < numbers.size(); ++place) {
            columns[place].push_back(numbers[place]);
        }
    }
    return columns;
}

std::set<int64_t> distinct(const Shape& column)
{
    return {column.begin(), column.end()};
}

/// The step between them, or 0 unless they are evenly spaced.
int64_t strideOf(const std::set<int64_t>& values)
{
    const int64_t stride = values.size() < 2 ? 0 : *std::next(values.begin()) - *values.begin();
    return std::ranges::adjacent_find(values, [stride](int64_t a, int64_t b) { return b - a != stride; }) ==
                   values.end()
               ? stride
               : 0;
}

/// The text as a pattern, with each number replaced unless its replacement is empty.
std::string withNumbers(std::string_view text, const Keys& replacements)
{
    std::string pattern;
    const char* copied = text.data();
    size_t place = 0;
    for (const std::string_view digits : digitRuns(text)) {
        if (const std::string& replacement = replacements[place++]; !replacement.empty()) {
            pattern += escapePattern({copied, digits.begin()}) + replacement;
            copied = digits.end();
        }
    }
    return pattern + escapePattern({copied, text.end()});
}

/// How far a rule reaches beyond the numbers that it was made from, from the furthest.
enum class Reach : uint8_t { AlsoSingleLayers, AllNumbers, TheLast, EveryNth, FromHereOn, TheseNumbers };

class Stencil {
public:
    Stencil(const Bundles& bundles, const std::set<std::string>& names, LastNumbersPtr last)
        : m_bundles(bundles),
          m_first(*bundles[0]),
          m_names(names),
          m_last(std::move(last)),
          m_columns(columnsOf(bundles, &Bundle::from, 0))
    {
    }

    std::optional<Rule> rule(Reach reach)
    {
        chooseVariables(reach);
        Keys from;
        Keys to;
        for (size_t index = 0; index < m_first.from.size(); ++index) {
            const auto text = textOf(&Bundle::from, index);
            if (!text) {
                return std::nullopt;
            }
            from.push_back("^" + *text + (m_first.isModule ? "" : "$"));
        }
        for (size_t index = 0; index < m_first.to.size(); ++index) {
            const auto text = textOf(&Bundle::to, index);
            if (!text) {
                return std::nullopt;
            }
            to.push_back(*text);
        }
        try {
            return doesJustTheSteps(from, to) ? std::optional(parseRule(jsonOf(from, to))) : std::nullopt;
        } catch (const Error&) { // no pattern spells some keys, and an index may come out negative
            return std::nullopt;
        }
    }

private:
    struct Variable {
        size_t place;
        std::string name;
        std::string capture;
        /// What it stands for in each bundle.
        Shape values;
    };

    bool isLastAt(size_t place, const std::function<int64_t(size_t bundle)>& number) const
    {
        for (size_t index = 0; index < m_bundles.size(); ++index) {
            const std::string& text = m_bundles[index]->from[0];
            if (m_last->at(text, digitRuns(text)[place].data() - text.data()) != number(index)) {
                return false;
            }
        }
        return true;
    }

    /// The pattern that captures a number under this name; empty if it stays as it is.
    std::string captureAt(size_t place, const std::string& name, Reach reach) const
    {
        const Shape& column = m_columns[place];
        const std::set<int64_t> values = distinct(column);
        const int64_t least = *values.begin();
        const int64_t most = *values.rbegin();
        const bool isLast = most > 0 && isLastAt(place, [&](size_t bundle) { return column[bundle]; });
        std::string theLast = m_first.to.empty() ? "{-1}" : "{" + name + ":-1}";
        if (values.size() == 1) {
            const bool isLayer = std::ranges::count(layerPlacesOf(&Bundle::from, 0), place) > 0;
            if (isLayer && reach == Reach::AlsoSingleLayers && isCarried(place)) {
                return "{" + name + "}";
            }
            // The last layer must not be sent to a fixed one.
            const bool mayMove = isCarried(place) || m_first.to.empty() || layerPlacesOf(&Bundle::to, 0).empty();
            return isLayer && isLast && mayMove && reach != Reach::TheseNumbers ? theLast : "";
        }
        const bool runsToEnd =
            most - least + 1 == std::ssize(values) && isLastAt(place, [most](size_t) { return most; });
        if (reach == Reach::TheLast && isLast) {
            return theLast;
        }
        if (const int64_t stride = strideOf(values); reach == Reach::EveryNth && stride > 1) {
            return fmt::format("{{{}*{}{}}}", stride, name, least == 0 ? "" : fmt::format("+{}", least));
        }
        if (reach == Reach::FromHereOn && runsToEnd && least > 0) {
            return fmt::format("{{{}:{}-9999}}", name, least);
        }
        if (reach == Reach::TheseNumbers && (!runsToEnd || least > 0)) {
            return "{" + name + ":" + numberSetText({values.begin(), values.end()}).substr(1);
        }
        return "{" + name + "}";
    }

    void chooseVariables(Reach reach)
    {
        constexpr std::string_view letters = "ijklm";
        m_variables.clear();
        for (size_t place = 0; place < m_columns.size(); ++place) {
            const std::string name(m_variables.size() / letters.size() + 1,
                                   letters[m_variables.size() % letters.size()]);
            if (std::string capture = place == m_first.fromCounter ? "" : captureAt(place, name, reach);
                !capture.empty()) {
                Shape values = m_columns[place];
                if (const std::set<int64_t> all = distinct(values); contains(capture, "*")) {
                    std::ranges::for_each(values,
                                          [&](int64_t& value) { value = (value - *all.begin()) / strideOf(all); });
                }
                m_variables.push_back({place, name, std::move(capture), std::move(values)});
            }
        }
    }

    std::vector<size_t> layerPlacesOf(Keys Bundle::* side, size_t index) const
    {
        return layerPlacesIn((m_first.*side)[index], m_first.isModule,
                             side == &Bundle::from ? m_first.fromCounter : m_first.toCounter);
    }

    /// Where another text has the same layer number as the first one has at this place: as the nth of its kind too.
    std::optional<size_t> twinOf(size_t place, Keys Bundle::* side, size_t index) const
    {
        const std::vector<size_t> own = layerPlacesOf(&Bundle::from, 0);
        const std::vector<size_t> other = layerPlacesOf(side, index);
        const size_t nth = std::ranges::find(own, place) - own.begin();
        const bool isTwin = nth < std::min(own.size(), other.size()) &&
                            columnsOf(m_bundles, side, index)[other[nth]] == m_columns[place];
        return isTwin ? std::optional(other[nth]) : std::nullopt;
    }

    bool isCarried(size_t place) const
    {
        for (const auto side : {&Bundle::from, &Bundle::to}) {
            for (size_t index = 0; index < (m_first.*side).size(); ++index) {
                if (!twinOf(place, side, index)) {
                    return false;
                }
            }
        }
        return true;
    }

    /// "{2*i+1}", if the column follows from that variable.
    std::optional<std::string> formulaFor(const Shape& column, const Variable& variable) const
    {
        const Shape& given = variable.values;
        const size_t other =
            std::ranges::find_if(given, [&](int64_t each) { return each != given[0]; }) - given.begin();
        const int64_t slope = other == given.size() ? 1 : (column[other] - column[0]) / (given[other] - given[0]);
        const int64_t offset = column[0] - slope * given[0];
        if (slope == -1 && given == m_columns[variable.place] &&
            isLastAt(variable.place, [&](size_t index) { return column[index] + given[index]; })) {
            return "{-1-" + variable.name + "}";
        }
        if (slope == 0 || slope < -1 ||
            !std::ranges::equal(column, given, [=](int64_t y, int64_t x) { return y == slope * x + offset; })) {
            return std::nullopt;
        }
        if (slope == -1) {
            return fmt::format("{{{}-{}}}", offset, variable.name);
        }
        return fmt::format("{{{}{}{}}}", slope == 1 ? "" : fmt::format("{}*", slope), variable.name,
                           offset == 0 ? "" : fmt::format("{:+}", offset));
    }

    std::optional<std::string> textOf(Keys Bundle::* side, size_t index) const
    {
        const bool captures = side == &Bundle::from;
        const Columns columns = columnsOf(m_bundles, side, index);
        Keys replacements(columns.size());
        std::set<size_t> used;
        for (size_t place = 0; place < columns.size(); ++place) {
            if (place == (captures ? m_first.fromCounter : m_first.toCounter)) {
                replacements[place] = "{n}";
                continue;
            }
            const bool varies = distinct(columns[place]).size() > 1;
            for (const Variable& variable : m_variables) {
                const bool isSame = columns[place] == m_columns[variable.place];
                const bool isOwn = captures && index == 0
                                       ? variable.place == place
                                       : varies || (isSame && twinOf(variable.place, side, index) == place);
                if (!isOwn || (captures && (!isSame || used.contains(variable.place)))) {
                    continue;
                }
                if (const auto text = captures ? variable.capture : formulaFor(columns[place], variable);
                    text && (replacements[place].empty() || (isSame && !used.contains(variable.place)))) {
                    replacements[place] = *text;
                    if (isSame && used.insert(variable.place).second) {
                        break;
                    }
                }
            }
            if (varies && replacements[place].empty()) {
                return std::nullopt;
            }
        }
        return withNumbers((m_first.*side)[index], replacements);
    }

    bool doesJustTheSteps(const Keys& from, const Keys& to) const
    {
        for (size_t index = 0; index < std::max(from.size(), to.size()); ++index) {
            const size_t giver = std::min(index, from.size() - 1);
            const size_t taker = to.empty() ? 0 : std::min(index, to.size() - 1);
            std::map<std::string_view, std::string_view> wanted;
            for (const Bundle* bundle : m_bundles) {
                for (const KeyStep* step : bundle->steps) {
                    for (const std::string& key :
                         m_first.fromCounter ? std::span(step->from) : std::span(step->from).subspan(giver, 1)) {
                        wanted[key] = to.empty() ? std::string_view() : step->to[taker];
                    }
                }
            }
            const auto pattern =
                compileCountingPattern(from[giver], to.empty() ? "" : to[taker], m_first.toCounter.has_value(), m_last);
            size_t matched = 0;
            for (const std::string& name : m_names) {
                if (!pattern->matches(name)) {
                    continue;
                }
                const auto found = wanted.find(name);
                if (found == wanted.end() || (!to.empty() && pattern->rewrite(name) != found->second)) {
                    return false;
                }
                ++matched;
            }
            if (matched != wanted.size()) {
                return false;
            }
        }
        return true;
    }

    Json jsonOf(const Keys& from, const Keys& to) const
    {
        Json json = m_first.rule;
        const auto listOrOne = [](const Keys& texts) { return texts.size() == 1 ? Json(texts[0]) : Json(texts); };
        json[to.empty() ? "keys" : "from"] = listOrOne(from);
        if (!to.empty()) {
            json["to"] = listOrOne(to);
        }
        return json;
    }

    const Bundles& m_bundles;
    const Bundle& m_first;
    const std::set<std::string>& m_names;
    LastNumbersPtr m_last;
    Columns m_columns;
    std::vector<Variable> m_variables;
};

} // namespace

std::vector<size_t> layerPlacesIn(std::string_view text, bool isModule, std::optional<size_t> counter)
{
    std::vector<size_t> places;
    const auto runs = digitRuns(text);
    for (size_t place = 0; place < runs.size(); ++place) {
        const std::string_view before(text.begin(), runs[place].begin());
        const std::string_view after(runs[place].end(), text.end());
        const bool isSegment = (before.empty() || before.ends_with('.')) && after.starts_with('.');
        const bool isSuffix = place == 0 && before.ends_with('_') && after.find_first_of("./") == 0;
        const bool hasModuleBelow =
            std::ranges::count(after, '.') + std::ranges::count(after, '/') > (isModule ? 0 : 1);
        if (place != counter && ((isSegment && place == 0) || ((isSegment || isSuffix) && hasModuleBelow))) {
            places.push_back(place);
        }
    }
    return places;
}

std::string skeletonOf(std::string_view key)
{
    return withNumbers(key, Keys(digitRuns(key).size(), "#"));
}

Shape numbersIn(std::string_view key)
{
    constexpr int64_t largest = 1'000'000'000;
    Shape numbers;
    std::ranges::transform(digitRuns(key), std::back_inserter(numbers),
                           [=](std::string_view digits) { return parseNatural(digits).value_or(0) % largest; });
    return numbers;
}

std::optional<Rule> ruleFor(const Bundles& bundles, const std::set<std::string>& names)
{
    // Only names that start as the bundles do can match, or say which number is the last.
    const std::string& text = bundles[0]->from[0];
    const std::string start = text.substr(0, text.find_first_of("0123456789"));
    auto last = std::make_shared<LastNumbers>();
    for (auto name = names.lower_bound(start); name != names.end() && name->starts_with(start); ++name) {
        last->add(*name);
    }
    Stencil stencil(bundles, names, last);
    for (const Reach reach : {Reach::AlsoSingleLayers, Reach::AllNumbers, Reach::TheLast, Reach::EveryNth,
                              Reach::FromHereOn, Reach::TheseNumbers}) {
        if (auto rule = stencil.rule(reach)) {
            return rule;
        }
    }
    return std::nullopt;
}

std::vector<Bundles> divided(const Bundles& bundles)
{
    // The first number is usually the layer's, so any other goes before it.
    const Columns columns = columnsOf(bundles, &Bundle::from, 0);
    const auto varying =
        std::ranges::find_if(std::views::reverse(columns), [](const Shape& each) { return distinct(each).size() > 1; });
    std::map<int64_t, Bundles> groups;
    for (size_t index = 0; index < bundles.size(); ++index) {
        groups[varying == columns.rend() ? static_cast<int64_t>(index) : (*varying)[index]].push_back(bundles[index]);
    }
    std::vector<Bundles> parts;
    std::ranges::transform(groups, std::back_inserter(parts), [](auto& group) { return std::move(group.second); });
    return parts;
}

} // namespace ckptscope::learn
