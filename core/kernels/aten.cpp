#include "core/kernels/aten.h"

#include "core/io/error.h"
#include "core/io/platform/system.h"
#include "core/kernels/built_in.h"

#include <mutex>

namespace ckptscope::kernels {
namespace {

struct Module {
    std::mutex mutex;
    std::filesystem::path path;
    const AtenInterface* interface = nullptr;
};

Module& module()
{
    static Module instance;
    return instance;
}

const AtenInterface& aten()
{
    auto& [mutex, path, interface] = module();
    const std::scoped_lock lock(mutex);
    if (interface) {
        return *interface;
    }
    if (path.empty()) {
        path = programPath().parent_path().parent_path() / "lib/ckptscope/libckptscope_aten.so";
    }
    const auto [entry, failure] = loadSymbol(path, "ckptscope_aten_interface");
    const AtenInterface* found = entry ? reinterpret_cast<decltype(&ckptscope_aten_interface)>(entry)() : nullptr;
    if (!found || found->version != atenInterfaceVersion) {
        throw Error(ErrorKind::Unsupported, path,
                    std::string("this work needs LibTorch, which did not load: ") +
                        (found ? "the module is from another release" : failure),
                    "Build or install ckptscope again, and keep its lib folder beside its bin folder");
    }
    interface = found;
    return *interface;
}

void check(const char* failure)
{
    if (failure) {
        throw Error(ErrorKind::Unsupported, {}, std::string("the arithmetic failed: ") + failure,
                    "Convert the tensor to an ordinary one in PyTorch, or drop it with a rule");
    }
}

} // namespace

void setAtenModulePath(std::filesystem::path path)
{
    const std::scoped_lock lock(module().mutex);
    module().path = std::move(path);
}

void useBuiltInArithmetic()
{
    const std::scoped_lock lock(module().mutex);
    module().interface = &builtInArithmetic();
}

void loadAten()
{
    aten();
}

void run(const Summarise& job)
{
    check(aten().summarise(job));
}

void run(const CountBins& job)
{
    check(aten().countBins(job));
}

void run(const MeasureGap& job)
{
    check(aten().measureGap(job));
}

void run(const Dequantize& job)
{
    check(aten().dequantize(job));
}

void run(const AddRows& job)
{
    check(aten().addRows(job));
}

void run(const AddProduct& job)
{
    check(aten().addProduct(job));
}

} // namespace ckptscope::kernels
