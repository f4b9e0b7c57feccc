// What it takes to load one tensor into another of its name, going by their shapes.

#include "core/suggest/outline/lexicon.h"
#include "core/suggest/pairing/steps.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope::suggest {
namespace {

/// How many tensors of this shape lie in the scope around a key's module.
template <typename Named>
int countAround(const std::vector<Named>& side, size_t place, const Shape& shape)
{
    constexpr size_t reach = 64; // the keys of a scope follow each other, sorted or not
    const std::string_view scope = parentPath(parentPath(side[place].key));
    int count = 0;
    for (size_t i = place - std::min(place, reach); i < std::min(place + reach, side.size()); ++i) {
        count += parentPath(parentPath(side[i].key)) == scope && side[i].tensor->shape() == shape ? 1 : 0;
    }
    return count;
}

/// A name such as "up" says what a module does, but codebases count w1 to w3 in different orders.
bool mayHaveSwappedNames(const Pairing& pairing, size_t item, size_t target)
{
    const auto& saved = pairing.items()[item];
    const std::string_view key = pairing.targets()[target].key;
    return lastSegment(saved.key) == lastSegment(key) &&
           lastSegment(parentPath(key)).find_first_of("0123456789") != std::string_view::npos &&
           countAround(pairing.items(), item, saved.tensor->shape()) ==
               countAround(pairing.targets(), target, saved.tensor->shape());
}

} // namespace

bool isGrownVocabulary(std::string_view key, const Shape& from, const Shape& to)
{
    if (from.size() != (key.ends_with("bias") ? 1 : 2) || onlyDifference(from, to) != 0) {
        return false;
    }
    const Meaning meaning = Lexicon::get().meaningOf(key);
    const auto [smaller, larger] = std::minmax(from[0], to[0]);
    constexpr int64_t mostClasses = 2000;
    const bool isNear = (larger - smaller) * 4 <= larger;
    return isNear && !meaning.has("position") && !meaning.has("'type") &&
           (meaning.has("token") || meaning.has("embed") || smaller > mostClasses) && meaning.numbers.empty();
}

bool linkPair(Pairing& pairing, size_t item, size_t target, Cause cause, Confidence confidence, const std::string& why)
{
    const Recipe& from = *pairing.items()[item].tensor;
    const auto& [key, to] = pairing.targets()[target];
    const auto change = changeBetween(from, *to);
    // Two layers that have changed places look transposed too, but for their biases.
    const Recipe* savedBias = pairing.itemNamed(joinPath(parentPath(pairing.items()[item].key), "bias"));
    const Recipe* wantedBias = pairing.targetNamed(joinPath(parentPath(key), "bias"));
    if (change == Change::Transposed && key.ends_with("weight") && savedBias && wantedBias &&
        !changeBetween(*savedBias, *wantedBias)) {
        return false;
    }
    Link link{{item}, {target}, change.value_or(Change::Resized)};
    if (change == Change::None) {
        pairing.addLink(cause, confidence, why, link);
    } else if (change == Change::Reshaped) {
        pairing.addLink(
            Cause::Reshaped, confidence,
            confidence == Confidence::Certain
                ? "The shapes differ only by dimensions of size 1, as those of a 1×1 convolution and a Linear do"
                : why,
            link);
    } else if (change == Change::Transposed && confidence == Confidence::Certain && !(savedBias && wantedBias) &&
               mayHaveSwappedNames(pairing, item, target)) {
        pairing.addLink(
            Cause::Transposed, Confidence::Question,
            "These fit if they are transposed, but each also fits a neighbour as it is, so two modules may have "
            "swapped names instead; check them against the code",
            link);
    } else if (change == Change::Transposed) {
        pairing.addLink(Cause::Transposed, confidence,
                        confidence == Confidence::Certain
                            ? "One side stores these weights as [in, out] and the other as [out, in]"
                            : why,
                        link);
    } else if (!to->hasShape() || !isGrownVocabulary(key, from.shape(), to->shape())) {
        return false;
    } else if (const int64_t added = to->shape()[0] - from.shape()[0]; added < 0) {
        pairing.add({Cause::Vocabulary,
                     Confidence::Question,
                     fmt::format("The vocabulary has {} more in the checkpoint, and the files cannot say whether those "
                                 "are only padding",
                                 counted(-added, "row")),
                     {{{"Trim the last rows"}, {link}}}});
    } else {
        Explanation explanation{
            Cause::Vocabulary, Confidence::Question,
            fmt::format("The vocabulary has grown by {}, and the files cannot say what the new ones should hold",
                        counted(added, "row"))};
        for (const auto& [padding, label] :
             {std::pair(Padding::Mean, "Pad with the mean row"), std::pair(Padding::Zeros, "Pad with zeros"),
              std::pair(Padding::Model, "Pad with the model's own rows")}) {
            link.padding = padding;
            if (padding != Padding::Model || to->presence() == Presence::Stored) {
                explanation.options.push_back({{label}, {link}});
            }
        }
        pairing.add(std::move(explanation));
    }
    return true;
}

} // namespace ckptscope::suggest
