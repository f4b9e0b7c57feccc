#include "core/learn/side.h"

#include "core/io/parallel.h"
#include "core/learn/agreement.h"
#include "core/learn/stencil.h"
#include "core/places/place.h"
#include "core/suggest/outline/lexicon.h"
#include "core/text/strings.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ckptscope::learn {
namespace {

/// Where the name of a module's part starts: "weight" in fc.weight, in fc/kernel and in in_proj_weight.
size_t startOfRole(std::string_view key)
{
    const bool isSuffixed = key.ends_with("_weight") || key.ends_with("_bias");
    return key.find_last_of(isSuffixed ? "_" : "./") + 1;
}

void groupBy(const std::vector<NamedTensor>& tensors, std::string (*idOf)(std::string_view),
             std::vector<std::vector<size_t>>& groups, std::vector<size_t>& groupOf)
{
    std::unordered_map<std::string, size_t> places;
    for (const NamedTensor& each : tensors) {
        const size_t place = places.emplace(idOf(each.key), places.size()).first->second;
        groups.resize(places.size());
        groups[place].push_back(groupOf.size());
        groupOf.push_back(place);
    }
}

/// The numbers in a module's own name, as in fc1 or ln_2, say what it does. They stay.
std::string familyName(std::string_view key)
{
    const size_t role = startOfRole(key);
    const size_t module = role < 2 ? 0 : key.find_last_of("./", role - 2) + 1;
    const bool isOnlyNumber = digitRuns(key.substr(0, module)).empty();
    return isOnlyNumber ? skeletonOf(key) : skeletonOf(key.substr(0, module)).append(key.substr(module));
}

} // namespace

Side::Side(std::vector<NamedTensor> tensors) : m_tensors(std::move(tensors))
{
    std::erase_if(m_tensors, [](const NamedTensor& each) { return each.tensor->presence() != Presence::Stored; });
    std::ranges::stable_sort(m_tensors, naturalLess, &NamedTensor::key);
    for (size_t index = 0; index < m_tensors.size(); ++index) {
        m_byKey.emplace(m_tensors[index].key, index);
        m_tensors[index].tensor = asReal(m_tensors[index].tensor);
    }
    groupBy(m_tensors, familyName, m_families, m_familyOf);
    groupBy(
        m_tensors, [](std::string_view key) { return std::string(key.substr(0, startOfRole(key))); }, m_modules,
        m_moduleOf);
    for (const std::vector<size_t>& family : m_families) {
        std::map<size_t, std::set<int64_t>> values;
        for (const size_t member : family) {
            const Shape numbers = numbersIn(key(member));
            for (size_t place = 0; place < numbers.size(); ++place) {
                values[place].insert(numbers[place]);
            }
        }
        std::set<int64_t>& extents = m_extents.emplace_back();
        std::ranges::for_each(values, [&extents](const auto& each) { extents.insert(std::ssize(each.second)); });
    }
    m_blocks.resize(m_tensors.size());
    m_isFar = !m_tensors.empty() && std::ranges::any_of(provenanceOf(tensor(0)).files, hasScheme);
}

std::optional<size_t> Side::find(const std::string& key) const
{
    const auto found = m_byKey.find(key);
    return found == m_byKey.end() ? std::nullopt : std::optional(found->second);
}

Side::Block Side::readBlock(size_t tensor, int64_t first, Numbers& numbers) const
{
    Block block{};
    numbers.read(this->tensor(tensor), first, std::min(blockLength, this->tensor(tensor).count() - first));
    std::ranges::copy(numbers.block(0), block.begin());
    return block;
}

const Side::Block& Side::keep(size_t tensor, int64_t first, const Block& block)
{
    constexpr size_t mostBlocks = 300'000;
    if (++m_cached % mostBlocks == 0) {
        m_blocks.assign(m_blocks.size(), {});
    }
    return m_blocks[tensor][first] = block;
}

double Side::at(size_t tensor, int64_t place)
{
    const int64_t first = place - place % blockLength;
    const auto found = m_blocks[tensor].find(first);
    return (found != m_blocks[tensor].end() ? found->second
                                            : keep(tensor, first, readBlock(tensor, first, m_numbers)))[place - first];
}

std::vector<double> Side::at(size_t tensor, const std::vector<int64_t>& places)
{
    if (m_isFar) {
        constexpr unsigned inFlight = 64;
        std::set<int64_t> absent;
        for (const int64_t place : places) {
            if (const int64_t first = place - place % blockLength; !m_blocks[tensor].contains(first)) {
                absent.insert(first);
            }
        }
        const std::vector firsts(absent.begin(), absent.end());
        std::vector<Block> blocks(firsts.size());
        parallelFor(firsts.size(), inFlight, [&](size_t index, unsigned /*thread*/) {
            Numbers numbers;
            blocks[index] = readBlock(tensor, firsts[index], numbers);
        });
        for (size_t index = 0; index < firsts.size(); ++index) {
            keep(tensor, firsts[index], blocks[index]);
        }
    }
    std::vector<double> values;
    std::ranges::transform(places, std::back_inserter(values), [&](int64_t place) { return at(tensor, place); });
    return values;
}

bool Side::isUniform(size_t tensor)
{
    const int64_t count = this->tensor(tensor).count();
    std::vector<double> values;
    for (int64_t run = 0; run < 8; ++run) {
        const int64_t first = scattered(run, count);
        for (int64_t place = first; place < std::min(first + 8, count) && (count > 1 || run == 0); ++place) {
            values.push_back(at(tensor, place));
        }
        if (!values.empty() && !learn::isUniform(values)) {
            return false;
        }
    }
    return true;
}

std::string_view Side::roleOf(size_t tensor) const
{
    const std::string_view leaf = std::string_view(key(tensor)).substr(startOfRole(key(tensor)));
    const std::string_view role = suggest::Lexicon::get().roleOf(leaf);
    return role.empty() ? leaf : role;
}

int64_t scattered(int64_t nth, int64_t length)
{
    const double share = static_cast<double>(nth) * (std::numbers::phi - 1);
    return static_cast<int64_t>((share - std::floor(share)) * static_cast<double>(length));
}

} // namespace ckptscope::learn
