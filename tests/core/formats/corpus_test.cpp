// Checkpoints that the real frameworks wrote, each with the weights that the framework had or the words of its refusal.

#include "core/io/platform/local_file.h"
#include "core/text/json.h"
#include "tests/support/support.h"

#include <QDir>

#include <cmath>

using namespace ckptscope;
using namespace ckptscope::test;

class CorpusTest : public QObject {
    Q_OBJECT

private slots:
    void exports_data();
    void exports();
};

namespace {

/// A converted NaN's payload depends on the hardware.
std::string withOneKindOfNan(const std::string& type, std::string bytes)
{
    for (size_t at = 0; type.starts_with("F32") && at < bytes.size(); at += sizeof(float)) {
        float value = 0;
        std::memcpy(&value, &bytes[at], sizeof value);
        if (std::isnan(value)) {
            bytes.replace(at, sizeof value, "NaN!");
        }
    }
    return bytes;
}

/// Of equally many floats, relative to the largest that is wanted.
bool isClose(const std::string& got, const std::string& wanted, double tolerance)
{
    const auto floatsOf = [](const std::string& bytes) {
        std::vector<float> values(bytes.size() / sizeof(float));
        std::memcpy(values.data(), bytes.data(), bytes.size());
        return values;
    };
    const std::vector<float> truth = floatsOf(wanted);
    const double most = tolerance * std::abs(std::ranges::max(truth, {}, [](float value) { return std::abs(value); }));
    return std::ranges::equal(floatsOf(got), truth,
                              [most](float own, float other) { return std::abs(own - other) <= most; });
}

} // namespace

void CorpusTest::exports_data()
{
    QTest::addColumn<QString>("name");
    const QStringList names = QDir(corpus("").c_str()).entryList(QDir::Dirs | QDir::NoDotAndDotDot);
    QVERIFY(!names.isEmpty());
    for (const QString& name : names) {
        QTest::newRow(qPrintable(name)) << name;
    }
}

void CorpusTest::exports()
{
    QFETCH(QString, name);
    const auto folder = corpus(name.toStdString());
    const Json description = readJson(*openLocalFile(folder / "case.json"));
    const auto text = [](const Json& value) { return QString::fromStdString(value.get<std::string>()); };
    const Scratch scratch;
    QStringList arguments{"export", text(description["open"])};
    std::ranges::transform(member(description, "args"), std::back_inserter(arguments), text);
    const Outcome outcome = runCli(arguments << "--no-sync" << "-o" << (scratch / "out.safetensors").c_str(), folder);

    if (description.contains("refuse")) {
        QCOMPARE(outcome.exitCode, 2);
        for (const Json& words : description["refuse"]) {
            QVERIFY2(outcome.error.contains(text(words), Qt::CaseInsensitive), qPrintable(outcome.error));
        }
        QCOMPARE(scratch.list(), "");
        return;
    }
    QVERIFY2(outcome.exitCode == 0, qPrintable(outcome.error));
    auto written = parseSafetensors(scratch / "out.safetensors");
    const auto expected = parseSafetensors(folder / "expected.safetensors");
    QCOMPARE(written.size(), expected.size());
    for (const auto& [key, tensor] : expected) {
        const auto& [type, bytes] = tensor;
        QVERIFY2(written[key].first == type, key.c_str());
        const bool isRounded = description.contains("tolerance") && type.starts_with("F32");
        QVERIFY2(isRounded ? isClose(written[key].second, bytes, description["tolerance"])
                           : withOneKindOfNan(type, written[key].second) == withOneKindOfNan(type, bytes),
                 key.c_str());
    }
}

TEST_SUITE(CorpusTest)
#include "corpus_test.moc"
