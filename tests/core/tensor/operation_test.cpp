#include "core/tensor/convert.h"
#include "core/tensor/operation.h"
#include "core/tensor/pieces.h"
#include "core/tensor/stored.h"
#include "tests/support/support.h"

#undef slots // ATen has members of that name
#include <ATen/core/Tensor.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include <numeric>
#include <random>

using namespace ckptscope;
using namespace ckptscope::test;

class OperationTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void chainsOfOperationsAgreeWithAtenInAnySlab();
    void loraAgreesWithAten();
    void scalesAgreeWithAten();
    void partsOfTwoPrecisionsMeetInFp32();
    void aHugeTensorIsReadOnlyWhereAsked();
};

namespace {

/// The same values as a recipe and as a whole tensor.
struct Twin {
    Tensor ours;
    at::Tensor truth;
};

class Generator {
public:
    explicit Generator(unsigned seed) : m_random(seed) {}

    int64_t below(int64_t limit) { return std::uniform_int_distribution<int64_t>(0, limit - 1)(m_random); }

    int64_t divisorOf(int64_t number)
    {
        int64_t divisor = 1 + below(number);
        while (number % divisor != 0) {
            --divisor;
        }
        return divisor;
    }

    /// Small whole numbers, so that sums are exact in any order. It lies in shards, as a distributed save does.
    Twin tensor(const Shape& shape, at::ScalarType type)
    {
        std::vector<float> values(elementCount(shape));
        std::ranges::generate(values, [this] { return static_cast<float>(below(255) - 127); });
        const at::Tensor truth = at::from_blob(values.data(), shape).to(type).clone();
        return {sharded(truth, 2), truth};
    }

    Twin applyOne(const Twin& input)
    {
        const Shape shape = input.ours->shape();
        const auto dim = static_cast<size_t>(below(std::ssize(shape)));
        const auto axis = static_cast<int64_t>(dim);
        const int64_t size = shape[dim];
        const at::Tensor& whole = input.truth;
        const auto unary = [&](const Operation& operation, const at::Tensor& truth) {
            return Twin{perform(operation, {input.ours}), truth};
        };
        switch (below(9)) {
        case 0: {
            const int64_t groups = divisorOf(size);
            const int64_t start = below(size / groups);
            const int64_t length = 1 + below(size / groups - start);
            return unary(
                op::Cut{dim, start, length, groups},
                whole.unflatten(axis, {groups, size / groups}).narrow(axis + 1, start, length).flatten(axis, axis + 1));
        }
        case 1: {
            const int64_t index = below(size);
            return shape.size() < 2 ? input : unary(op::Select{dim, index}, whole.select(axis, index));
        }
        case 2: {
            const int64_t groups = divisorOf(size);
            Shape otherShape = shape;
            otherShape[dim] = groups * (1 + below(3));
            const Twin other = tensor(otherShape, whole.scalar_type());
            return {perform(op::Concat{dim, groups}, {input.ours, other.ours}),
                    at::cat({whole.unflatten(axis, {groups, -1}), other.truth.unflatten(axis, {groups, -1})}, axis + 1)
                        .flatten(axis, axis + 1)};
        }
        case 3: {
            const Twin other = tensor(shape, whole.scalar_type());
            const int64_t place = below(std::ssize(shape) + 1);
            return {perform(op::Stack{static_cast<size_t>(place)}, {other.ours, input.ours}),
                    at::stack({other.truth, whole}, place)};
        }
        case 4: {
            Shape order(shape.size());
            std::iota(order.begin(), order.end(), 0);
            std::ranges::shuffle(order, m_random);
            return unary(op::Permute{order}, whole.permute(order));
        }
        case 5: {
            const int64_t first = divisorOf(input.ours->count());
            const int64_t second = divisorOf(input.ours->count() / first);
            const Shape other{first, second, input.ours->count() / first / second};
            return unary(op::Reshape{other}, whole.reshape(other));
        }
        case 6: return size % 2 != 0 ? input : unary(op::SwapHalves{dim}, whole.roll({size / 2}, {axis}));
        case 7: return size % 2 != 0 ? input : rotated(input, dim);
        default: return padded(input, dim);
        }
    }

    /// In slabs of random lengths.
    std::string read(const Recipe& tensor)
    {
        std::string bytes(tensor.byteSize(), '\0');
        for (int64_t first = 0; first < tensor.count();) {
            const int64_t count = 1 + below(std::min<int64_t>(tensor.count() - first, int64_t{1} << below(10)));
            readSlab(tensor, first, count, reinterpret_cast<std::byte*>(bytes.data()) + first * sizeOf(tensor.dtype()));
            first += count;
        }
        return bytes;
    }

private:
    Tensor sharded(const at::Tensor& whole, int depth)
    {
        const int64_t dim = below(whole.dim());
        if (depth > 0 && whole.size(dim) > 1) {
            const int64_t cut = 1 + below(whole.size(dim) - 1);
            return concatenated({sharded(whole.narrow(dim, 0, cut), depth - 1),
                                 sharded(whole.narrow(dim, cut, whole.size(dim) - cut), depth - 1)},
                                dim);
        }
        const DType dtype = whole.scalar_type() == at::kFloat    ? DType::F32
                            : whole.scalar_type() == at::kDouble ? DType::F64
                                                                 : DType::BF16;
        const at::Tensor dense = whole.contiguous();
        return storedTensor(memorySource("shard", {static_cast<const char*>(dense.data_ptr()), dense.nbytes()}),
                            {dtype, whole.sizes().vec()});
    }

    /// By the definition: element j of pair k of a head is element k of its half j.
    Twin rotated(const Twin& input, size_t dim)
    {
        const int64_t size = input.ours->shape()[dim];
        const int64_t heads = divisorOf(size / 2);
        const int64_t half = size / heads / 2;
        const bool toHalves = below(2) == 0;
        Shape sources(size);
        for (int64_t paired = 0; paired < size; ++paired) {
            const int64_t inHead = paired % (2 * half);
            const int64_t halved = paired - inHead + inHead % 2 * half + inHead / 2;
            sources[toHalves ? halved : paired] = toHalves ? paired : halved;
        }
        return {perform(op::RopePermute{dim, heads, toHalves}, {input.ours}),
                input.truth.index_select(static_cast<int64_t>(dim), at::from_blob(sources.data(), {size}, at::kLong))};
    }

    Twin padded(const Twin& input, size_t dim)
    {
        const auto axis = static_cast<int64_t>(dim);
        const int64_t size = input.ours->shape()[dim];
        Shape shape = input.ours->shape();
        shape[dim] += 1 + below(3);
        const auto padding = static_cast<Padding>(below(3));
        const Twin model = tensor(shape, input.truth.scalar_type());
        const at::Tensor mean =
            input.truth.to(at::kDouble).sum(at::IntArrayRef{axis}, true).div(size).to(input.truth.scalar_type());
        at::Tensor truth = (padding == Padding::Model  ? model.truth
                            : padding == Padding::Mean ? mean.expand(shape)
                                                       : at::zeros(shape, model.truth.options()))
                               .contiguous()
                               .clone();
        truth.narrow(axis, 0, size).copy_(input.truth);
        return {perform(op::Pad{dim, shape[dim], padding}, {input.ours, model.ours}), truth};
    }

    std::mt19937 m_random;
};

bool agree(Generator& random, const Twin& twin)
{
    std::string bytes = random.read(*twin.ours);
    // Means of means are not exact, and the order of a sum shows in the last bits of fp64.
    return twin.ours->shape() == twin.truth.sizes().vec() && bytes.size() == twin.truth.nbytes() &&
           at::from_blob(bytes.data(), twin.truth.sizes(), twin.truth.options())
               .to(at::kDouble)
               .allclose(twin.truth.to(at::kDouble), 0, 1e-11);
}

} // namespace

void OperationTest::chainsOfOperationsAgreeWithAtenInAnySlab()
{
    for (unsigned seed = 0; seed < 1500; ++seed) {
        Generator random(seed);
        Shape shape(1 + random.below(3));
        std::ranges::generate(shape, [&] { return 1 + random.below(12); });
        Twin twin = random.tensor(shape, std::array{at::kFloat, at::kBFloat16, at::kDouble}.at(seed % 3));
        for (int step = 0; step < 4; ++step) {
            twin = random.applyOne(twin);
            QVERIFY2(agree(random, twin), qPrintable(QString("seed %1, step %2").arg(seed).arg(step)));
        }
    }
}

void OperationTest::loraAgreesWithAten()
{
    for (unsigned seed = 0; seed < 200; ++seed) {
        Generator random(seed);
        const int64_t out = 1 + random.below(9);
        const int64_t in = 1 + random.below(9);
        const int64_t rank = 1 + random.below(4);
        const bool transposed = seed % 3 == 1;
        const bool isConvolution = seed % 3 == 2;
        const Twin weight = random.tensor(isConvolution ? Shape{out, in, 2, 3}
                                          : transposed  ? Shape{in, out}
                                                        : Shape{out, in},
                                          at::kBFloat16);
        const Twin a = random.tensor(isConvolution ? Shape{rank, in, 2, 3} : Shape{rank, in}, at::kFloat);
        const Twin b = random.tensor(isConvolution ? Shape{out, rank, 1, 1} : Shape{out, rank}, at::kBFloat16);
        const at::Tensor delta = b.truth.to(at::kFloat).flatten(1).mm(a.truth.flatten(1)).mul(0.25);
        const Twin merged{
            perform(op::AddLora{0.25, transposed}, {weight.ours, a.ours, b.ours}),
            weight.truth.to(at::kFloat).add((transposed ? delta.t() : delta).reshape(weight.truth.sizes()))};
        QVERIFY2(agree(random, merged) && agree(random, random.applyOne(merged)), qPrintable(QString::number(seed)));
        QCOMPARE(merged.ours->nominalDType(), DType::BF16);
    }
}

void OperationTest::scalesAgreeWithAten()
{
    for (unsigned seed = 0; seed < 200; ++seed) {
        Generator random(seed);
        Shape shape(1 + random.below(3));
        Shape block = shape;
        Shape grid = shape;
        for (size_t dim = 0; dim < shape.size(); ++dim) {
            shape[dim] = 1 + random.below(12);
            block[dim] = 1 + random.below(shape[dim]);
            grid[dim] = (shape[dim] + block[dim] - 1) / block[dim];
        }
        const Twin weight = random.tensor(shape, at::kBFloat16);
        const Twin scales = random.tensor(grid, at::kFloat);
        at::Tensor spread = scales.truth;
        for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
            spread = spread.repeat_interleave(block[dim], dim).narrow(dim, 0, shape[dim]);
        }
        const Twin scaled{perform(op::Scale{block}, {weight.ours, scales.ours}),
                          weight.truth.to(at::kFloat).mul(spread)};
        QVERIFY2(agree(random, scaled) && agree(random, random.applyOne(scaled)), qPrintable(QString::number(seed)));
    }
}

void OperationTest::partsOfTwoPrecisionsMeetInFp32()
{
    Generator random(1);
    const Twin narrow = random.tensor({3, 4}, at::kBFloat16);
    const Twin wide = random.tensor({2, 4}, at::kFloat);
    QVERIFY(agree(
        random, {perform(op::Concat{}, {narrow.ours, wide.ours}), at::cat({narrow.truth.to(at::kFloat), wide.truth})}));
}

void OperationTest::aHugeTensorIsReadOnlyWhereAsked()
{
    // 256 GB that all lie on one element: anything that held a whole part would not return.
    const float value = 3;
    const Tensor expert = storedTensor(memorySource("one", {reinterpret_cast<const char*>(&value), sizeof value}),
                                       {DType::F32, {1 << 18, 1 << 18}, 0, {0, 0}});
    Tensor tensor = perform(op::Stack{}, {expert, expert});
    for (const Operation& operation : std::vector<Operation>{op::RopePermute{1, 64}, op::Permute{{0, 2, 1}},
                                                             op::SwapHalves{2}, op::Cut{1, 8, 64, 16}}) {
        tensor = perform(operation, {tensor});
    }
    QCOMPARE(readReals(*tensor, tensor->count() / 2 - 500, 1000), std::vector<double>(1000, value));
}

TEST_SUITE(OperationTest)
#include "operation_test.moc"
