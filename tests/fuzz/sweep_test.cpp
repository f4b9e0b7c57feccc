// Every reader on cut and corrupted fixtures, and on what the fuzzer has found. Each gives a result or an Error.

#include "tests/fuzz/targets.h"
#include "tests/support/support.h"

#include <QRandomGenerator>

using namespace ckptscope;
using namespace ckptscope::fuzz;

class SweepTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase_data();
    void keptInputsGiveAResultOrAnError();
    void aCutFileNeverGivesOtherValues();
    void aCorruptFileGivesAResultOrAnError();
};

namespace {

const FuzzTarget& currentTarget()
{
    QFETCH_GLOBAL(int, number);
    return fuzzTargets()[number];
}

Samples outcomeOf(const std::string& input)
{
    Samples samples;
    try {
        samples = currentTarget().run(input);
    } catch (const Error& error) {
        QTest::qVerify(!error.cause().empty(), "an error has a cause", "", __FILE__, __LINE__);
    } catch (const std::exception& error) {
        QTest::qFail((error.what() + (" on " + QByteArray::fromStdString(input).toBase64())).data(), __FILE__,
                     __LINE__);
    }
    return samples;
}

/// Calls `visit` with an input and a place in its file, some hundred times for each target.
void sweep(const std::function<void(const std::string&, size_t, QRandomGenerator&)>& visit)
{
    std::vector<std::string> inputs = currentTarget().seeds();
    inputs = inputs.empty() ? currentTarget().keptInputs() : inputs;
    QVERIFY(!inputs.empty());
    QRandomGenerator random(1);
    for (size_t round = 0; round < std::max<size_t>(400, 2 * inputs.size()); ++round) {
        const std::string& input = inputs[round % inputs.size()];
        const size_t start = currentTarget().replacesAFile ? input.find('\n') + 1 : 0;
        // Headers and pickles are at the front, and they are what a reader acts on.
        const size_t reach = round % 3 == 0 ? input.size() - start : std::min<size_t>(input.size() - start, 3000);
        if (reach > 0) {
            visit(input, start + random.bounded(quint64{reach}), random);
        }
    }
}

} // namespace

void SweepTest::initTestCase_data()
{
    QTest::addColumn<int>("number");
    for (int number = 0; number < std::ssize(fuzzTargets()); ++number) {
        QTest::newRow(fuzzTargets()[number].name.c_str()) << number;
    }
}

void SweepTest::keptInputsGiveAResultOrAnError()
{
    size_t weights = 0;
    for (const auto& inputs : {currentTarget().seeds(), currentTarget().keptInputs()}) {
        for (const std::string& input : inputs) {
            weights += outcomeOf(input).size();
        }
    }
    QVERIFY2(weights > 0, "the inputs do not reach any values");
}

void SweepTest::aCutFileNeverGivesOtherValues()
{
    sweep([](const std::string& input, size_t place, QRandomGenerator& /*random*/) {
        const Samples cut = outcomeOf(input.substr(0, place));
        // A tracker that is cut names another step.
        if (cut.empty() || input.substr(0, input.find('\n')).find("/latest") != std::string::npos) {
            return;
        }
        Samples whole = outcomeOf(input);
        for (const auto& [key, values] : cut) {
            QVERIFY2(!whole.contains(key) || whole[key] == values, (key + " in " + input.substr(0, 100)).c_str());
        }
    });
}

void SweepTest::aCorruptFileGivesAResultOrAnError()
{
    sweep([](std::string input, size_t place, QRandomGenerator& random) {
        const std::array<std::string, 5> patches{std::string(1, static_cast<char>(random.bounded(256))),
                                                 std::string(1, static_cast<char>(input[place] + 1)),
                                                 std::string(4, '\0'), "\xff\xff\xff\x7f", std::string(8, '\xff')};
        const std::string& patch = patches[random.bounded(5)];
        outcomeOf(input.replace(place, patch.size(), patch));
    });
}

TEST_SUITE(SweepTest)
#include "sweep_test.moc"
