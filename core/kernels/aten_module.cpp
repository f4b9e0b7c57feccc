// The only code that links LibTorch. It is a shared module of its own and uses nothing of core.
// Single-operator headers compile seven times faster than <torch/torch.h>.

#include "core/kernels/aten_interface.h"

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include <map>

namespace ckptscope::kernels {
namespace {

at::ScalarType scalarType(const std::string& name)
{
    static const std::map<std::string, at::ScalarType> types{{"float64", at::kDouble},
                                                             {"float32", at::kFloat},
                                                             {"float16", at::kHalf},
                                                             {"bfloat16", at::kBFloat16},
                                                             {"int64", at::kLong},
                                                             {"int32", at::kInt},
                                                             {"int16", at::kShort},
                                                             {"int8", at::kChar},
                                                             {"uint8", at::kByte},
                                                             {"bool", at::kBool},
                                                             {"complex64", at::kComplexFloat},
                                                             {"complex128", at::kComplexDouble}};
    const auto found = types.find(name);
    if (found == types.end()) {
        throw std::invalid_argument("no arithmetic on " + name);
    }
    return found->second;
}

at::Tensor view(const void* data, at::IntArrayRef shape, at::ScalarType type)
{
    return at::from_blob(const_cast<void*>(data), shape, at::TensorOptions(type));
}

void dequantize(const Dequantize& job)
{
    const at::Tensor codes = view(job.codes, {job.outer, job.channels, job.inner}, scalarType(job.codeType));
    const at::Tensor scales = view(job.scales, {job.channels, 1}, at::kDouble);
    const at::Tensor zeros = view(job.zeros, {job.channels, 1}, at::kDouble);

    const at::ScalarType differenceType = job.scheme == Dequantize::Scheme::PerTensor ? at::kDouble : at::kFloat;
    const at::ScalarType productType = job.scheme == Dequantize::Scheme::PerChannel ? at::kDouble : at::kFloat;
    const at::Tensor difference = codes.to(differenceType).sub(zeros.to(differenceType));
    view(job.out, codes.sizes(), at::kFloat).copy_(difference.to(productType).mul(scales.to(productType)));
}

void addRows(const AddRows& job)
{
    const at::ScalarType type = scalarType(job.type);
    const at::Tensor rows = view(job.rows, {job.rowCount, job.rowLength}, type);
    view(job.out, {job.outRowCount, job.rowLength}, type)
        .index_add_(0, view(job.to, {job.count}, at::kLong),
                    rows.index_select(0, view(job.from, {job.count}, at::kLong)));
}

void addProduct(const AddProduct& job)
{
    view(job.out, {job.rows, job.columns}, at::kDouble)
        .addmm_(view(job.left, {job.rows, job.rank}, at::kDouble),
                view(job.right, {job.rank, job.columns}, at::kDouble), 1, job.scale);
}

double numberIn(const at::Tensor& scalar)
{
    return *scalar.data_ptr<double>();
}

void summarise(const Summarise& job)
{
    const at::Tensor values = view(job.values, {job.count}, at::kDouble);
    const auto [least, most] = values.aminmax();
    const double mean = numberIn(values.mean());
    const at::Tensor deviations = values.sub(mean);
    *job.out = {numberIn(least), numberIn(most), mean, numberIn(deviations.dot(deviations))};
}

void countBins(const CountBins& job)
{
    const at::Tensor bins = view(job.values, {job.count}, at::kDouble).div(job.width).floor_();
    view(job.out, {job.bins}, at::kLong)
        .add_(bins.sub_(job.firstBin).clamp_(0, job.bins - 1).to(at::kInt).bincount({}, job.bins));
}

void measureGap(const MeasureGap& job)
{
    const at::Tensor b = view(job.b, {job.count}, at::kDouble);
    const double squaredB = numberIn(b.dot(b));
    Gap& gap = *job.out = {.squaredA = squaredB, .squaredB = squaredB, .product = squaredB};
    if (!job.difference) {
        return;
    }
    const at::Tensor a = view(job.a, {job.count}, at::kDouble);
    const at::Tensor distance = view(job.difference, {job.count}, at::kDouble).abs_();
    gap.largest = numberIn(distance.amax());
    gap.squaredDifference = numberIn(distance.dot(distance));
    gap.squaredA = numberIn(a.dot(a));
    gap.product = numberIn(a.dot(b));
    gap.differing = gap.beyondTolerance = distance.count_nonzero().item<int64_t>();
    if (job.absoluteTolerance > 0 || job.relativeTolerance > 0) {
        const at::Tensor allowed = b.abs().mul_(job.relativeTolerance).add_(job.absoluteTolerance);
        gap.beyondTolerance = distance.gt(allowed).count_nonzero().item<int64_t>();
    }
}

template <typename Job, void (*Run)(const Job&)>
const char* guarded(const Job& job) noexcept
{
    thread_local std::string message;
    try {
        // Callers already run one slab per thread.
        if (at::get_num_threads() != 1) {
            at::set_num_threads(1);
        }
        Run(job);
        return nullptr;
    } catch (const c10::Error& error) {
        message = error.what_without_backtrace();
    } catch (const std::exception& error) {
        message = error.what();
    } catch (...) {
        message = "unknown failure";
    }
    return message.c_str();
}

constexpr AtenInterface interface{atenInterfaceVersion,           guarded<Dequantize, dequantize>,
                                  guarded<AddRows, addRows>,      guarded<AddProduct, addProduct>,
                                  guarded<Summarise, summarise>,  guarded<CountBins, countBins>,
                                  guarded<MeasureGap, measureGap>};

} // namespace
} // namespace ckptscope::kernels

const ckptscope::kernels::AtenInterface* ckptscope_aten_interface()
{
    return &ckptscope::kernels::interface;
}
