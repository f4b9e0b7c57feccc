#include "core/remap/companions.h"

#include "core/remap/lora_keys.h"
#include "core/tensor/key_path.h"
#include "core/text/strings.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace ckptscope {
namespace {

using Role = CompanionRole;

struct AdapterName {
    /// How a segment of the key starts.
    std::string_view start;
    std::string_view scheme;
    Role role = Role::Other;
};

/// They serve only to name the kind: whatever else lies in an adapted module is a companion too.
constexpr auto adapterNames = std::to_array<AdapterName>({{"lora_magnitude_vector", "DoRA"},
                                                          {"dora_scale", "DoRA"},
                                                          {"lora_E", "AdaLoRA"},
                                                          {"lora_diag", "KaSA"},
                                                          {"lora_velora_", "VeLoRA", Role::Helper},
                                                          {"lora_monteclora_sampler", "MonteCLoRA", Role::Helper},
                                                          {"ia3_l", "IA3"},
                                                          {"hada_", "LoHa"},
                                                          {"lokr_", "LoKr"},
                                                          {"oft_", "OFT"},
                                                          {"boft_", "BOFT"},
                                                          {"vera_lambda", "VeRA"},
                                                          {"trainable_tokens_", "trainable tokens"},
                                                          {"lora_down", "kohya's LoRA"},
                                                          {"lora_mid", "kohya's LoRA"},
                                                          {"lora_up", "kohya's LoRA"}});

bool isAnyOf(std::string_view name, std::initializer_list<std::string_view> names)
{
    return std::ranges::find(names, name) != names.end();
}

bool matchesWhole(std::string_view text, const RE2& pattern)
{
    return RE2::FullMatch({text.data(), text.size()}, pattern);
}

bool soundsLikeQuantization(std::string_view name)
{
    static const RE2 pattern("(?is).*(scale|zero|quant|absmax|amax|shift|offset).*");
    return matchesWhole(name, pattern);
}

/// `name` is the companion's below its module, and `weight` that of the codes.
Role quantizationRole(std::string_view name, const std::string& weight)
{
    // Whatever the name says, the stored value is the one to multiply by.
    if (isAnyOf(name,
                {weight + "_scale", weight + "_scale_inv", weight + ".scale", "scale_" + weight, "qscale_" + weight}) ||
        (weight == "weight" && name == "scale")) {
        return Role::Scale;
    }
    return isAnyOf(name,
                   {"input_scale", "input_scale_ub", "input_global_scale", "_weight_act_quant_scale",
                    "_weight_act_quant_zero_point", "input_zero_point", "scale_input", "activation_scale",
                    weight + "_activation_scale", "qscale_act", "output_scale", "k_scale", "v_scale", "comfy_quant"})
               ? Role::Helper
               : Role::Other;
}

class CompanionFinder {
public:
    explicit CompanionFinder(const std::vector<Companions::Entry>& entries)
        : m_entries(entries), m_isFound(entries.size())
    {
    }

    std::vector<std::pair<size_t, Companion>> run()
    {
        std::set<std::string_view> adapted;
        for (size_t index = 0; index < m_entries.size(); ++index) {
            const std::string_view key = m_entries[index].key;
            if (const auto mark = adapterMarkOf(key)) {
                add(index, {CompanionKind::Adapter, mark->role, mark->scheme, baseOf(mark->module)});
                adapted.insert(mark->module);
            } else if (key.ends_with(".base_layer.weight")) {
                adapted.insert(parentPath(parentPath(key)));
            }
        }
        for (size_t index = 0; index < m_entries.size(); ++index) {
            findReparametrization(index);
            findQuantization(index);
        }
        for (const std::string_view module : adapted) {
            findRestOfAdapter(module);
        }
        std::ranges::sort(m_found, {}, &std::pair<size_t, Companion>::first);
        return std::move(m_found);
    }

private:
    /// The positions of the keys that start so. Most checkpoints have no companions, and never pay for the sorting.
    std::span<const size_t> startingWith(std::string_view start)
    {
        const auto keyAt = [this](size_t index) { return m_entries[index].key; };
        if (m_sorted.empty()) {
            m_sorted.resize(m_entries.size());
            std::iota(m_sorted.begin(), m_sorted.end(), 0);
            std::ranges::stable_sort(m_sorted, {}, keyAt);
        }
        const auto first = std::ranges::lower_bound(m_sorted, start, {}, keyAt);
        // Most scopes hold a few keys, so the end is near.
        ptrdiff_t reach = 4;
        const auto startsSo = [&](size_t index) { return keyAt(index).starts_with(start); };
        while (reach < m_sorted.end() - first && startsSo(first[reach])) {
            reach *= 2;
        }
        return {first, std::partition_point(first, first + std::min(reach, m_sorted.end() - first), startsSo)};
    }

    std::optional<size_t> indexOf(std::string_view key)
    {
        const auto found = startingWith(key);
        return !found.empty() && m_entries[found[0]].key == key ? std::optional(found[0]) : std::nullopt;
    }

    std::optional<size_t> baseOf(std::string_view module)
    {
        for (const char* name : {"base_layer.weight", "weight"}) {
            if (const auto index = indexOf(joinPath(module, name))) {
                return index;
            }
        }
        const auto wrapped = startingWith(joinPath(module, "base_layer."));
        return wrapped.empty() ? std::nullopt : std::optional(wrapped.back());
    }

    void add(std::optional<size_t> index, const Companion& companion)
    {
        if (index && index != companion.weight && !m_isFound[*index]) {
            m_isFound[*index] = true;
            m_found.emplace_back(*index, companion);
        }
    }

    /// An adapted module has a weight and a bias. All else in it belongs to the adapter, whatever it is called.
    void findRestOfAdapter(std::string_view module)
    {
        const auto base = baseOf(module);
        const std::string scope = module.empty() ? "" : std::string(module) + ".";
        const bool isWrapped = base && contains(m_entries[*base].key, "base_layer.");
        for (const size_t index : startingWith(scope)) {
            const auto& [key, tensor] = m_entries[index];
            const std::string_view name = key.substr(scope.size());
            // Without PEFT's wrapper, a module may have children of its own.
            const bool isOwn =
                isWrapped ? name.starts_with("base_layer.")
                          : isAnyOf(name, {"weight", "bias"}) || (contains(name, ".") && !name.starts_with("lora_"));
            if (name == "alpha" && tensor && tensor->count() == 1) {
                add(index, {CompanionKind::Adapter, Role::Scale, "LoRA", base});
            } else if (!isOwn && (base || name.starts_with("lora_")) && !name.starts_with("base_layer.")) {
                add(index, {CompanionKind::Adapter, Role::Other, "unknown adapter", base});
            }
        }
    }

    void findReparametrization(size_t index)
    {
        const std::string_view key = m_entries[index].key;
        const auto addNamed = [&](size_t cut, std::string_view ending, std::string_view scheme) {
            add(indexOf(std::string(key.substr(0, key.size() - cut)).append(ending)),
                {CompanionKind::Reparametrization, Role::Other, scheme, index});
        };
        if (key.ends_with("_v") && contains(lastSegment(key), "weight")) {
            addNamed(2, "_g", "weight norm");
        } else if (key.ends_with("_orig")) {
            addNamed(5, "_mask", "pruning");
            addNamed(5, "_u", "spectral norm");
            addNamed(5, "_v", "spectral norm");
        } else if (isParametrized(key) && !key.ends_with("original0") && !m_isFound[index]) {
            const bool isDirection = key.ends_with("original1");
            for (const size_t other : startingWith(scopeWithDot(key))) {
                const std::string_view name = lastSegment(m_entries[other].key);
                add(other, {CompanionKind::Reparametrization, Role::Other,
                            isDirection                   ? "weight norm"
                            : isAnyOf(name, {"_u", "_v"}) ? "spectral norm"
                                                          : "parametrization",
                            index});
            }
        }
    }

    void findQuantization(size_t index)
    {
        const auto& [key, tensor] = m_entries[index];
        const std::string_view name = lastSegment(key);
        if (name == "scaled_fp8") { // ComfyUI's marker for a whole file
            add(index, {CompanionKind::Quantization, Role::Helper, "float8"});
        } else if (name == "absmax") { // bitsandbytes may keep its codes in a tensor of any type
            if (const auto codes = indexOf(parentPath(key))) {
                findScalesOf(*codes, "bitsandbytes");
            }
        } else if (mayHoldCodes(tensor) && !soundsLikeQuantization(name) && !m_isFound[index]) {
            findScalesOf(index, isFloat8(tensor->dtype()) ? "float8" : "integer quantization");
        } else if (name != "scale" && contains(name, "scale") && quantizationRole(name, "weight") == Role::Scale) {
            if (const auto weight = indexOf(joinPath(parentPath(key), "weight"));
                weight && !mayHoldCodes(m_entries[*weight].tensor)) {
                add(index, {CompanionKind::Quantization, Role::Doubtful, "quantization", weight});
            }
        }
    }

    void findScalesOf(size_t codes, std::string_view scheme)
    {
        const std::string_view key = m_entries[codes].key;
        const std::string_view scope = scopeWithDot(key);
        const std::string weight(lastSegment(key));
        const auto addScale = [&](size_t index) {
            add(index, {CompanionKind::Quantization,
                        quantizationRole(m_entries[index].key.substr(scope.size()), weight), scheme, codes});
        };
        if (isAnyOf(weight, {"weight", "qweight", "weight_packed", "W_q", "_data", "_weight_qdata", "codes"}) &&
            (!m_entries[codes].tensor || m_entries[codes].tensor->shape().size() >= 2)) {
            // The codes are what the module is for, so all but its bias serves them.
            for (const size_t index : startingWith(scope)) {
                const std::string_view name = m_entries[index].key.substr(scope.size());
                const bool isBeside = !contains(name, ".") && !name.ends_with("bias");
                const bool isBelow = name.starts_with(weight + ".") || (!scope.empty() && soundsLikeQuantization(name));
                if (isBeside || isBelow) {
                    addScale(index);
                }
            }
            return;
        }
        // One of several in its module, as fused experts are: `down_proj_scale`, or `x_scales` beside `x_blocks`.
        const bool isPacked = weight.ends_with("_blocks") || weight.ends_with("_packed");
        const std::string_view stem = isPacked ? key.substr(0, key.rfind('_')) : key;
        static const RE2 ending("(?s)[._](weight_|activation_|global_)?(scale|zero|quant|absmax|amax|shift|offset).*");
        for (const size_t index : startingWith(stem)) {
            if (matchesWhole(m_entries[index].key.substr(stem.size()), ending)) {
                addScale(index);
            }
        }
        for (const std::string& name : {"scale_" + weight, "qscale_" + weight}) {
            if (const auto index = indexOf(std::string(scope) + name)) {
                addScale(*index);
            }
        }
    }

    const std::vector<Companions::Entry>& m_entries;
    std::vector<size_t> m_sorted;
    std::vector<bool> m_isFound;
    std::vector<std::pair<size_t, Companion>> m_found;
};

} // namespace

void Companions::find(const std::vector<Entry>& entries)
{
    m_companions = CompanionFinder(entries).run();
    std::vector<std::pair<size_t, size_t>> pairs;
    for (const auto& [index, companion] : m_companions) {
        if (companion.weight) {
            pairs.emplace_back(*companion.weight, index);
        }
    }
    std::ranges::sort(pairs);
    for (const auto& [weight, index] : pairs) {
        m_weights.push_back(weight);
        m_byWeight.push_back(index);
    }
}

const Companion* Companions::at(size_t index) const
{
    const auto found = std::ranges::lower_bound(m_companions, index, {}, &std::pair<size_t, Companion>::first);
    return found == m_companions.end() || found->first != index ? nullptr : &found->second;
}

std::span<const size_t> Companions::of(size_t weight) const
{
    const auto found = std::ranges::equal_range(m_weights, weight);
    return std::span(m_byWeight).subspan(found.begin() - m_weights.begin(), found.size());
}

std::optional<size_t> Companions::neededBy(size_t weight, CompanionKind kind) const
{
    for (const size_t index : of(weight)) {
        if (at(index)->kind == kind && at(index)->isNeeded()) {
            return index;
        }
    }
    return std::nullopt;
}

bool Companions::has(CompanionKind kind) const
{
    return std::ranges::any_of(m_companions,
                               [kind](const auto& each) { return each.second.kind == kind && each.second.isNeeded(); });
}

std::optional<AdapterMark> adapterMarkOf(std::string_view key)
{
    for (size_t dot = key.find('.'); dot != std::string_view::npos; dot = key.find('.', dot + 1)) {
        const std::string_view rest = key.substr(dot + 1);
        for (const auto& [start, scheme, role] : adapterNames) {
            if (!rest.empty() && rest[0] == start[0] && rest.starts_with(start)) {
                return AdapterMark{key.substr(0, dot), scheme, role};
            }
        }
    }
    if (!contains(key, "ora") && !contains(key, "RA")) {
        return std::nullopt;
    }
    if (const auto factor = loraFactorOf(std::string(key))) {
        return AdapterMark{key.substr(0, factor->module.size()), "LoRA", Role::Factor};
    }
    // As loralib and diffusers spell a pair.
    static const RE2 pair(R"((?is)(?:(.*?)[._])?lora(?:_linear_layer)?[._](?:embedding_)?(?:a|b|up|down)(?:\..*)?)");
    if (re2::StringPiece module; RE2::FullMatch({key.data(), key.size()}, pair, &module)) {
        return AdapterMark{key.substr(0, module.size()),
                           key.ends_with(".bias") ? "LoRA with a bias of its own" : "LoRA"};
    }
    return std::nullopt;
}

bool mayHoldCodes(const Recipe* tensor)
{
    return tensor &&
           (isFloat8(tensor->dtype()) ||
            (tensor->shape().size() >= 2 && !isFloat(tensor->dtype()) && !isComplex(tensor->dtype()) &&
             tensor->dtype() != DType::Bool && tensor->dtype() != DType::I64 && tensor->dtype() != DType::Unknown));
}

bool isParametrized(std::string_view key)
{
    return lastSegment(key).starts_with("original") && lastSegment(parentPath(parentPath(key))) == "parametrizations";
}

} // namespace ckptscope
