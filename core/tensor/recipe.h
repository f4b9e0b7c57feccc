#pragma once

#include "core/io/byte_source.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

namespace ckptscope {

class Recipe;
/// Names that share one Recipe object are tied: they are one tensor.
using Tensor = std::shared_ptr<const Recipe>;

/// Whether a tensor's values can be had. Ordered from best to worst.
enum class Presence : uint8_t {
    Stored,
    NamesOnly, ///< from a model spec
    NotSaved,  ///< the framework wrote the name but no values
    Unreadable,
};

/// Where a tensor's values come from.
struct Provenance {
    std::set<std::string> files;
    /// What is done to the stored bytes, such as "dequantized".
    std::set<std::string> notes;
    int64_t pieces = 0;

    struct MasterPair {
        Tensor master;
        /// Null where no 16-bit copy was saved.
        Tensor copy;
    };
    std::vector<MasterPair> masters;
    /// Files that are opened only when values are read, and how long each must be.
    std::map<SourcePtr, int64_t> unopened;
    /// If set, tracing calls it for the bytes of each piece that is already found.
    std::function<void(const ByteSource&)> visitSource;
};

/// A dtype, a shape, and a way to get the elements. Immutable, and safe to read from many threads.
class Recipe {
public:
    virtual ~Recipe() = default;

    DType dtype() const { return m_dtype; }
    const Shape& shape() const { return *m_shape; }
    int64_t count() const { return m_count; }
    int64_t byteSize() const { return m_count * sizeOf(m_dtype); }

    /// What `--dtype keep` writes. It differs where arithmetic has widened a narrower weight.
    DType nominalDType() const { return m_nominalDType; }
    /// False for a model key that is known by name only.
    virtual bool hasShape() const { return true; }
    /// Whether a tensor of this shape could be loaded into this one.
    virtual bool admits(const Shape& other) const { return other == *m_shape; }

    /// Whether a few rows of it are spread over all its bytes, so that only large slabs are cheap to read.
    bool isTransposed() const { return m_isTransposed; }

    Presence presence() const { return m_presence; }
    /// Why there are no values.
    const std::string& reason() const { return making().reason; }

    /// Writes the elements of a non-empty box to `out`, row-major and dense.
    virtual void readBox(const Box& box, std::byte* out) const = 0;
    virtual void trace(Provenance& provenance) const;
    /// Tells a plan what readBox would read, as a hint. Unless overridden, that is the like part of each input.
    virtual void expectBox(const Box& box, ReadPlan& plan) const;

protected:
    /// A recipe has values only if all its inputs have.
    Recipe(DType dtype, Shape shape, std::vector<Tensor> inputs = {});
    Recipe(DType dtype, Shape shape, Presence presence, std::string reason);

    const Recipe& input(size_t index = 0) const { return *m_making->inputs[index]; }
    void setNominalDType(DType dtype) { m_nominalDType = dtype; }
    void setTransposed(bool isTransposed = true) { m_isTransposed = isTransposed; }

private:
    /// Apart, since a stored tensor has neither, and there may be 100,000 of those.
    struct Making {
        std::vector<Tensor> inputs;
        std::string reason;
    };
    const Making& making() const;

    DType m_dtype;
    DType m_nominalDType;
    Presence m_presence = Presence::Stored;
    bool m_isTransposed = false;
    /// This and all below it, counting a recipe each time that it is used.
    int32_t m_steps = 1;
    /// Shared with others of this shape.
    std::shared_ptr<const Shape> m_shape;
    int64_t m_count;
    std::shared_ptr<const Making> m_making;
};

/// Reads `count` elements of the flattened tensor, from `first` on. Everything that needs values goes through here.
void readSlab(const Recipe& tensor, int64_t first, int64_t count, std::byte* out);
/// Tells a plan what readSlab would read.
void expectSlab(const Recipe& tensor, int64_t first, int64_t count, ReadPlan& plan);
/// How many elements each of several readers should take at once: whole rows where they fit, since a slab that cuts a
/// row takes three reads for one.
int64_t slabLengthOf(const Recipe& tensor, unsigned readers);

Provenance provenanceOf(const Recipe& tensor);

/// A tensor without values.
Tensor absentTensor(DType dtype, Shape shape, Presence presence, std::string reason);
/// A model key that admits any shape, or any but one that is known to be wrong.
Tensor shapelessTensor(std::optional<Shape> except = {});

} // namespace ckptscope
