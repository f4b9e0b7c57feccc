// Square matrices, which fit whether or not they are transposed.

#include "core/suggest/questions/matched_keys.h"

#include <algorithm>

namespace ckptscope::suggest {
namespace {

bool isUntransposedSquare(const Target& target)
{
    const Shape& shape = target.tensor->shape();
    return (shape.size() == 2 || shape.size() == 3) && shape.back() > 1 && shape.back() == shape[shape.size() - 2] &&
           isFloat(target.tensor->dtype()) && !stageWith<op::Permute>(target.stage);
}

/// PyTorch's modules keep a weight as [out, in]. Any other matrix, such as Flax's kernel, is mostly used as x @ w.
bool isModuleWeight(std::string_view key)
{
    const std::string_view leaf = lastSegment(key);
    return leaf.starts_with("weight") || leaf.ends_with("_weight") || leaf.starts_with("original");
}

/// Returns those that it asked about.
std::vector<size_t> askAboutBareSquares(MatchedKeys& keys)
{
    // Single matrices, and stacks of them.
    std::array<std::vector<size_t>, 2> squares;
    for (const size_t index : keys.ported()) {
        const Target& target = keys.plan().targets[index];
        const std::string& saved = keys.savedKey(target);
        if (!isUntransposedSquare(target) || isModuleWeight(saved) == isModuleWeight(target.key)) {
            continue;
        }
        const Meaning& meaning = keys.meaningOf(moduleName(isModuleWeight(saved) ? saved : target.key));
        const bool isTable = meaning.has("position") || (meaning.has("embed") && !meaning.has("'proj") &&
                                                         !meaning.has("'proje") && !meaning.has("head"));
        if (!isTable) {
            squares.at(target.tensor->shape().size() - 2).push_back(index);
        }
    }
    const auto& [single, stacked] = squares;
    if (!single.empty()) {
        keys.ask(Cause::SquareTranspose,
                 "One side has these as a Linear's weight, [out, in], and the other as a bare matrix, which is usually "
                 "[in, out]; a square one fits either way",
                 single, {{"Transpose them", keys.rulesOn(single, Transpose{})}, leaving()});
    }
    if (!stacked.empty()) {
        keys.ask(Cause::SquareTranspose,
                 "One side has these as the weights of Linears, [out, in], and the other as a bare stack, which may "
                 "be [in, out]; square ones fit either way",
                 stacked, {leaving(), {"Transpose them", keys.rulesOn(stacked, Transpose{{1, 2}})}});
    }
    return single;
}

} // namespace

void askAboutSquares(MatchedKeys& keys)
{
    const std::vector<size_t> asked = askAboutBareSquares(keys);
    if (std::ranges::none_of(keys.plan().rules, changesTensors)) {
        return;
    }
    // Within the layers, and outside them.
    struct Count {
        std::vector<size_t> squares;
        int64_t transposed = 0;
        int64_t others = 0;
    };
    std::array<Count, 2> counts;
    for (const size_t index : keys.all()) {
        const Target& target = keys.plan().targets[index];
        if (const Shape& shape = target.tensor->shape();
            shape.size() == 2 && isFloat(target.tensor->dtype()) && !std::ranges::binary_search(asked, index)) {
            Count& count = counts[target.key.find_first_of("0123456789") == std::string::npos ? 1 : 0];
            if (stageWith<op::Permute>(target.stage)) {
                ++count.transposed;
            } else if (shape[0] == shape[1]) {
                count.squares.push_back(index);
            } else if (!keys.meaningOf(moduleName(target.key)).has("embed")) {
                ++count.others;
            }
        }
    }
    for (const auto& [squares, transposed, others] : counts) {
        if (!squares.empty() && transposed > 0) {
            const Fix transpose{"Transpose them too", keys.rulesOn(squares, Transpose{})};
            keys.ask(Cause::SquareTranspose,
                     "The weights around these were transposed, and a square one fits either way", squares,
                     others == 0 ? std::vector{transpose, leaving()} : std::vector{leaving(), transpose});
        }
    }
}

} // namespace ckptscope::suggest
