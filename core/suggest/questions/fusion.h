#pragma once

#include "core/suggest/fixes/regroup_steps.h"
#include "core/suggest/questions/matched_keys.h"

/// Taking apart tensors that already match, and putting them together in another way.
namespace ckptscope::suggest {

/// A fused tensor and its parts. Either the whole or the parts are model keys, and the others exist between two rules.
struct Fusion {
    struct Part {
        std::string key;
        int64_t size = 0;
    };
    std::string whole{};
    std::vector<Part> parts{};
    int64_t dim = 0;
    int64_t groups = 1;
};

/// What a name says is fused in it, in its order: "k" and "v" for to_kv, and "up" alone for up_proj.
std::vector<std::string> partsNamedBy(std::string_view name);
/// The key of a tensor that exists between two rules: "attn.qkv.q.bias" for "attn.qkv.bias" and "q".
std::string passingKey(std::string_view key, std::string_view name);

/// Rules that split, or join, each of them. `names` are the keys in play, and these update them.
Rules splitting(const std::vector<Fusion>& fusions, Keys& names);
Rules joining(const std::vector<Fusion>& fusions, Keys& names);

/// The keys of the model that hold q, k and v in one.
class FusedAttention {
public:
    explicit FusedAttention(MatchedKeys& keys);

    /// Ascending.
    const std::vector<size_t>& targets() const { return m_targets; }
    /// With one group. Unset if the shape cannot be three such parts.
    std::optional<Fusion> fusionOf(size_t target) const;

private:
    const MatchedKeys& m_keys;
    std::vector<size_t> m_targets;
    std::unordered_map<std::string_view, const Recipe*> m_tensors;
};

/// The number of key-value heads that the usual head sizes suggest for a k of this many rows; 1 if none does.
int64_t guessedGroups(int64_t rows);
/// Whether a rule has cut or joined it in groups.
bool isRegrouped(const Target& target);

} // namespace ckptscope::suggest
