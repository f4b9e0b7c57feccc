// ATen comes first, because Qt defines `slots`.
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

// clang-format off
#include "core/kernels/casts.h"

#include "tests/support/suite.h"
// clang-format on

#include <numeric>
#include <random>

using namespace ckptscope::kernels;

class CastsTest : public QObject {
    Q_OBJECT

private slots:
    void everyHalfWidensAsInATen();
    void floatsRoundAsInATen();
};

namespace {

/// Bit for bit, except that any NaN equals any other.
bool same(const at::Tensor& ours, const at::Tensor& theirs, at::ScalarType bits)
{
    return ours.view(bits)
        .eq(theirs.view(bits))
        .logical_or(ours.isnan().logical_and(theirs.isnan()))
        .all()
        .item<bool>();
}

std::byte* bytesOf(const at::Tensor& tensor)
{
    return static_cast<std::byte*>(tensor.data_ptr());
}

} // namespace

void CastsTest::everyHalfWidensAsInATen()
{
    std::vector<uint16_t> codes(65536 + 3); // with a tail for the scalar loop
    std::iota(codes.begin(), codes.end(), 0);
    for (const auto& [type, atenType] :
         {std::pair(FloatType::F16, at::kHalf), std::pair(FloatType::BF16, at::kBFloat16)}) {
        const at::Tensor in = at::from_blob(codes.data(), {std::ssize(codes)}, atenType);
        const at::Tensor out = in.new_zeros(in.sizes(), at::kFloat);
        toFloat32(type, bytesOf(in), bytesOf(out), codes.size());
        QVERIFY(same(out, in.to(at::kFloat), at::kInt));
        for (size_t i = 0; i < codes.size(); ++i) { // as on a processor without vectors for it
            toFloat32(type, bytesOf(in) + 2 * i, bytesOf(out) + 4 * i, 1);
        }
        QVERIFY(same(out, in.to(at::kFloat), at::kInt));
        QCOMPARE(countInfinities(type, bytesOf(in), codes.size()), size_t{2});
    }
}

void CastsTest::floatsRoundAsInATen()
{
    std::mt19937 random(7);
    std::vector<uint32_t> bits;
    for (uint32_t high = 0; high < 65536; ++high) {
        // Ties and their neighbours for both types, and something arbitrary.
        for (const uint32_t low : {0x0000U, 0x1000U, 0x3000U, 0x0FFFU, 0x7FFFU, 0x8000U, 0x8001U,
                                   static_cast<uint32_t>(random() & 0xFFFF)}) {
            bits.push_back((high << 16) | low);
        }
    }
    bits.push_back(0x477FF000); // the smallest float that overflows fp16
    const at::Tensor in = at::from_blob(bits.data(), {std::ssize(bits)}, at::kFloat);
    for (const auto& [type, atenType] :
         {std::pair(FloatType::F16, at::kHalf), std::pair(FloatType::BF16, at::kBFloat16)}) {
        const at::Tensor out = in.new_zeros(in.sizes(), atenType);
        fromFloat32(type, bytesOf(in), bytesOf(out), bits.size());
        QVERIFY(same(out, in.to(atenType), at::kShort));
        for (size_t i = 0; i < bits.size(); ++i) {
            fromFloat32(type, bytesOf(in) + 4 * i, bytesOf(out) + 2 * i, 1);
        }
        QVERIFY(same(out, in.to(atenType), at::kShort));
    }
}

TEST_SUITE(CastsTest)
#include "casts_test.moc"
