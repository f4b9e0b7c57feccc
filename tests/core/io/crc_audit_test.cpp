#include "core/io/crc_audit.h"
#include "core/io/zip_layout.h"
#include "tests/support/support.h"

#include <random>

using namespace ckptscope;

class CrcAuditTest : public QObject {
    Q_OBJECT

private slots:
    void aSmallViewBeforeALargeOneHidesNothing();
    void theOrderOfOverlappingReadsDoesNotMatter();
    void scatteredReadsAreCheckedInAnyOrder();
};

namespace {

struct Read {
    int64_t offset;
    int64_t length;
};

constexpr int64_t memberBytes = 1'000'000;

/// Whether the audit reports a member of which one bit was changed at `flipped`, or none if that is unset.
bool isReported(const std::vector<Read>& reads, std::optional<int64_t> flipped)
{
    static const std::string saved = [] {
        std::string bytes(memberBytes, 0);
        std::ranges::generate(bytes, std::mt19937(1));
        return bytes;
    }();
    const ZipEntry entry{.name = "data/0", .crc = crc32Of(std::as_bytes(std::span(saved))), .size = memberBytes};
    std::string bytes = saved;
    if (flipped) {
        bytes[*flipped] ^= 1;
    }
    const SourcePtr member = memorySource("a.pt", bytes);
    CrcAudit audit;
    const CrcAudit::Listening listening(audit);
    for (const auto& [offset, length] : reads) {
        CrcAudit::noteRead(member, entry, member, offset, std::as_bytes(std::span(bytes)).subspan(offset, length));
    }
    return audit.damagedFiles().contains("a.pt");
}

} // namespace

void CrcAuditTest::aSmallViewBeforeALargeOneHidesNothing()
{
    const std::vector<Read> reads{{400, 400}, {20, 700'000}, {700'040, 299'900}};
    QVERIFY(isReported(reads, 500'000));
    QVERIFY(isReported(reads, 500));
    QVERIFY(!isReported(reads, std::nullopt));
}

void CrcAuditTest::theOrderOfOverlappingReadsDoesNotMatter()
{
    std::mt19937 random(7);
    int checked = 0;
    constexpr int rounds = 50;
    for (int round = 0; round < rounds; ++round) {
        std::vector<Read> reads(1 + random() % 16);
        std::string wasRead(memberBytes, 0);
        for (auto& [offset, length] : reads) {
            // On a coarse grid, so that reads also touch and repeat.
            constexpr int64_t cell = 5000;
            offset = random() % 4 == 0 ? 0 : cell * static_cast<int64_t>(random() % (memberBytes / cell));
            length = std::min<int64_t>(cell * (random() % 160) + random() % 2, memberBytes - offset);
            wasRead.replace(offset, length, length, 1);
        }
        const bool isMostlyRead = std::ranges::count(wasRead, 0) <= 65'536;
        checked += isMostlyRead ? 1 : 0;
        for (int order = 0; order < 4; ++order) {
            std::ranges::shuffle(reads, random);
            QCOMPARE(isReported(reads, random() % memberBytes), isMostlyRead);
            QVERIFY(!isReported(reads, std::nullopt));
        }
    }
    QVERIFY(checked > rounds / 5 && checked < rounds * 4 / 5);
}

/// More separate runs than the audit keeps, as the columns of a tall matrix give.
void CrcAuditTest::scatteredReadsAreCheckedInAnyOrder()
{
    std::vector<Read> reads;
    for (int64_t offset = 0; offset < memberBytes; offset += 4) {
        reads.push_back({offset, 2});
    }
    QVERIFY(!isReported(reads, 0));
    for (int64_t offset = 2; offset < memberBytes; offset += 4) {
        reads.push_back({offset, 2});
    }
    QVERIFY(isReported(reads, memberBytes - 4));
}

TEST_SUITE(CrcAuditTest)
#include "crc_audit_test.moc"
