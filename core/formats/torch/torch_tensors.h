#pragma once

#include "core/formats/torch/torch_storage.h"
#include "core/tensor/stored.h"

#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace ckptscope {

/// Recognises the calls that PyTorch pickles its tensors as, and makes recipes of them.
class TorchTensors {
public:
    /// Returns a storage's bytes, or throws an Error.
    using StorageOpener = std::function<SourcePtr(const StorageRef&)>;

    TorchTensors(StorageOpener openStorage, bool bigEndian);

    /// Null if the object is no tensor. One that cannot be read comes back as such, with the reason.
    Tensor tensorOf(const pickle::Object& object);

private:
    /// A rebuild function and its arguments.
    struct Rebuild {
        const pickle::Object& function;
        const pickle::Object& args;
    };

    Tensor rebuild(const Rebuild& call);
    Tensor required(const pickle::Object& object);
    Tensor dense(const Rebuild& call);
    Tensor view(const StorageRef& storage, StoredView layout);
    /// The tensor, or an unreadable one if it makes the file expand too far.
    Tensor withinLimits(Tensor tensor);
    Tensor quantized(const pickle::Object& args);
    Tensor channelValues(const pickle::Object& values, DType dtype);
    Tensor sparse(const pickle::Object& args);

    StorageOpener m_openStorage;
    bool m_bigEndian;
    int m_depth = 0;
    std::unordered_map<const pickle::Object*, Tensor> m_byObject;
    /// Equal views of one storage become one recipe, which is how ties show.
    std::map<std::pair<std::string, StoredView>, Tensor> m_byView;
    std::unordered_set<std::string> m_storages;
    int64_t m_storedBytes = 0;
    int64_t m_tensorBytes = 0;
};

/// The dtype that a global such as `torch.bfloat16` names.
DType dtypeOfGlobal(const pickle::Object& global);

/// Of a tuple of integers or a `torch.Size`. Throws for anything else.
Shape shapeOf(const pickle::Object& object);

} // namespace ckptscope
