#pragma once

#include "core/suggest/outline/lexicon.h"
#include "core/tensor/checkpoint.h"

namespace ckptscope::suggest {

/// The tensors of one Linear, one norm or one bare parameter.
struct Module {
    std::string path{};
    /// The index of each key, by role: "weight", "bias".
    std::map<std::string_view, size_t> keys{};
    /// Of the weight, or of whatever there is.
    std::string_view mainRole{};
    /// The innermost scope that holds other modules too.
    size_t scope = 0;
    /// The module whose name is the number before this one's.
    std::optional<size_t> previous{};
    /// Counts towards a scope's mass: a real weight of two or more dimensions.
    bool isMatrix = false;
    /// A stale buffer or an adapter's tensor, whose absence says nothing.
    bool isIncidental = false;
};

struct Scope {
    std::string path{};
    size_t parent = 0;
    std::vector<size_t> children{};
    /// All at or below it.
    std::vector<size_t> modules{};
    /// The elements of its matrices, which no renaming, fusing or transposing changes.
    int64_t mass = 0;
    int64_t matrices = 0;
    /// It is numbered and has several matrices, as a layer or a stage does.
    bool isLayer = false;
    bool holdsLayers = false;
};

/// One side as modules in a tree of scopes. Scope 0 is the top.
class Outline {
public:
    /// Leaves out the entries whose tensor is null.
    explicit Outline(std::vector<NamedTensor> entries);

    const std::vector<Module>& modules() const { return m_modules; }
    const std::vector<Scope>& scopes() const { return m_scopes; }
    const Recipe& tensorOf(size_t key) const { return *m_entries[key].tensor; }
    const Recipe& mainTensorOf(const Module& module) const { return tensorOf(module.keys.at(module.mainRole)); }
    size_t moduleOf(size_t key) const { return m_moduleOf[key]; }
    bool holds(size_t scope, size_t module) const { return isWithin(m_modules[module].path, m_scopes[scope].path); }
    bool isInLayer(size_t module) const;
    /// Whether the keys come as the model declares them, and not sorted.
    bool hasDeclaredOrder() const { return m_hasDeclaredOrder; }

private:
    void gatherModules();
    void buildScopes();

    std::vector<NamedTensor> m_entries;
    std::vector<Module> m_modules;
    std::vector<size_t> m_moduleOf;
    std::vector<Scope> m_scopes;
    bool m_hasDeclaredOrder = false;
};

/// With # for each number that ends a segment.
std::string templateOf(std::string_view path);
std::string_view relativePath(std::string_view path, std::string_view scope);

} // namespace ckptscope::suggest
