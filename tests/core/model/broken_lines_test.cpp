#include "core/io/limits.h"
#include "core/model/load_error/load_report.h"
#include "core/model/model.h"
#include "core/text/json.h"
#include "tests/support/support.h"

#include <QRegularExpression>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

using namespace ckptscope;
using namespace ckptscope::test;

/// What terminals, loggers and notebooks do to the real loaders' texts.
class BrokenLinesTest : public QObject {
    Q_OBJECT

private slots:
    void anyWidthGivesTheSameKeys_data();
    void anyWidthGivesTheSameKeys();
    void prefixesAndBreaksNeverGiveOtherKeys_data() { anyWidthGivesTheSameKeys_data(); }
    void prefixesAndBreaksNeverGiveOtherKeys();
    void listsWithoutQuotesAreRejoined();
    void interleavedRanksGiveOneTable();
    void aCutOrShortenedTextIsNeverTakenForWhole();
    void whatMayHideKeysIsADoubt();
    void theLimitHoldsForEveryForm();
};

namespace {

enum class Break { AtColumn, LosingSpaces, AtSpaces };
constexpr std::array allBreaks{Break::AtColumn, Break::LosingSpaces, Break::AtSpaces};

const Json& realTexts()
{
    static const Json texts = parseJson(readFile(FIXTURES_DIR "/load_errors.json"), "load_errors.json");
    return texts;
}

/// As a terminal shows it.
std::string realText(const std::string& name)
{
    return QString::fromStdString(realTexts().at(name).at("text"))
        .remove(QRegularExpression("\x1b\\[\\d+m"))
        .replace('\t', "        ")
        .toStdString();
}

std::string broken(std::string_view text, size_t width, Break how)
{
    std::string result;
    for (std::string_view line : split(text, '\n')) {
        while (line.size() > width) {
            const size_t space = how == Break::AtSpaces ? line.rfind(' ', width) : 0;
            const size_t length = space == 0 || space == std::string_view::npos ? width : space;
            result.append(how == Break::AtColumn ? line.substr(0, length) : trimmed(line.substr(0, length))) += '\n';
            line.remove_prefix(length);
        }
        result.append(how == Break::AtColumn ? line : trimmed(line)) += '\n';
    }
    return result;
}

/// Each line is put into the format, with a number that changes as a time does.
std::string logged(std::string_view text, const std::string& format)
{
    std::string result;
    int number = 95;
    for (const std::string_view line : split(text.substr(0, text.size() - 1), '\n')) {
        result += fmt::format(fmt::runtime(format), line, ++number) + "\n";
    }
    return result;
}

QStringList keysOf(const LoadReport& report)
{
    QStringList keys;
    for (const std::string& key : report.missing) {
        keys << QString::fromStdString("-" + key);
    }
    for (const std::string& key : report.unexpected) {
        keys << QString::fromStdString("+" + key);
    }
    for (const auto& [key, inCheckpoint, inModel] : report.mismatches) {
        keys << QString::fromStdString(fmt::format("{} {} {}", key, inCheckpoint, inModel));
    }
    keys.sort();
    return keys;
}

bool isReadRightly(const std::string& text, const QStringList& keys)
{
    const LoadReport report = parseLoadReport(text);
    return keysOf(report) == keys && report.doubts.empty() && !report.mayBeCut;
}

/// A text with no keys is refused as a model.
bool isRightOrSaysSo(const std::string& text, const QStringList& keys)
{
    LoadReport report;
    return errorOf([&] { report = parseLoadReport(text); }) || keysOf(report) == keys || !report.doubts.empty() ||
           report.mayBeCut || report.empty();
}

} // namespace

void BrokenLinesTest::anyWidthGivesTheSameKeys_data()
{
    QTest::addColumn<std::string>("text");
    QTest::addColumn<QStringList>("keys");
    for (const auto& [name, each] : realTexts().items()) {
        QStringList keys;
        std::ranges::transform(each.at("keys").get<std::vector<std::string>>(), std::back_inserter(keys),
                               QString::fromStdString);
        QTest::newRow(name.c_str()) << realText(name) << keys;
    }
    QTest::newRow("transformers 4")
        << std::string("Some weights of the model checkpoint at m were not used when initializing BertModel: "
                       "['cls.predictions.bias', 'cls.w']\n- This IS expected if you are initializing BertModel\n"
                       "Some weights of BertModel were not initialized from the model checkpoint at m and are newly "
                       "initialized: ['pooler.dense.bias']\n- lstm.weight_ih_l10: found shape torch.Size([128, 16]) in "
                       "the checkpoint and torch.Size([256, 16]) in the model instantiated\n")
        << QStringList{"+cls.predictions.bias", "+cls.w", "-pooler.dense.bias",
                       "lstm.weight_ih_l10 [128, 16] [256, 16]"};
}

void BrokenLinesTest::anyWidthGivesTheSameKeys()
{
    QFETCH(std::string, text);
    QFETCH(QStringList, keys);
    QCOMPARE(keysOf(parseLoadReport(text)), keys);
    for (size_t width = 12; width <= 200; width += width < 133 ? 1 : 7) {
        for (const Break how : allBreaks) {
            const std::string pasted = broken(text, width, how);
            QVERIFY2(isReadRightly(pasted, keys), pasted.c_str());
        }
    }
}

void BrokenLinesTest::prefixesAndBreaksNeverGiveOtherKeys()
{
    QFETCH(std::string, text);
    QFETCH(QStringList, keys);
    std::mt19937 random(3);
    for (const char* format :
         {"[rank0]: {0}", "2025-03-01 12:00:00,{1:03} - INFO - {0}", "2025-03-01T12:00:00.{1}Z {0}", "train-1  | {0}",
          "[1,0]<stderr>:{0}", "[WARNING|loading_report.py:{1}] 12:00:07 >> {0}", "12:00:{1:03} {0}",
          "\x1b[36m(Worker pid=77)\x1b[0m {0}", "{0} (train.py:12)", "12:00 | WARNING | {0}"}) {
        const std::string log = logged(text, format);
        QVERIFY2(isReadRightly(log, keys), log.c_str());
        for (const size_t width : {size_t{80}, size_t{100}, size_t{132}, size_t{20 + random() % 60}}) {
            const Break how = allBreaks.at(random() % allBreaks.size());
            for (const std::string& pasted : {broken(log, width, how), logged(broken(text, width, how), format)}) {
                QVERIFY2(isRightOrSaysSo(pasted, keys), pasted.c_str());
            }
        }
    }
}

void BrokenLinesTest::listsWithoutQuotesAreRejoined()
{
    const std::string text =
        "unexpected key in source state_dict: fc.weight, head.layers.10.bias, fc.bias\n\n"
        "missing keys in source state_dict: 10.weight, neck.lateral_convs.0.conv.weight, scale\n\n";
    const QStringList keys{
        "+fc.bias", "+fc.weight", "+head.layers.10.bias", "-10.weight", "-neck.lateral_convs.0.conv.weight", "-scale"};
    QVERIFY(isReadRightly(text, keys));
    for (size_t width = 20; width < 90; ++width) {
        for (const Break how : allBreaks) {
            const std::string pasted = broken(text, width, how);
            QVERIFY2(isRightOrSaysSo(pasted, keys), pasted.c_str());
        }
        const std::string pasted = broken(text, width, Break::AtColumn);
        QVERIFY2(width < 45 || keysOf(parseLoadReport(pasted)) == keys, pasted.c_str());
    }
}

void BrokenLinesTest::interleavedRanksGiveOneTable()
{
    const std::string text = realText("LOAD REPORT");
    const QStringList keys = keysOf(parseLoadReport(text));
    for (const char* format : {"[rank0]: {0}\n[rank1]: {0}", "[1,0]<stderr>:{0}\n[1,1]<stderr>:{0}"}) {
        QVERIFY2(isReadRightly(logged(text, format), keys), format);
    }
    QVERIFY(isReadRightly(text + text, keys));
}

void BrokenLinesTest::aCutOrShortenedTextIsNeverTakenForWhole()
{
    for (const char* name : {"PyTorch", "LOAD REPORT", "LOAD REPORT, none missing"}) {
        const std::string text = realText(name);
        const QStringList keys = keysOf(parseLoadReport(text));
        for (size_t length = 1; length < text.size(); length += 7) {
            const std::string front = text.substr(0, length);
            const std::string rest = text.substr(text.find('\n', length));
            // Nothing can show that more came after a whole sentence.
            const bool endsSentence = trimmed(front).ends_with("]).") || trimmed(front).ends_with("\".") ||
                                      trimmed(front).ends_with(']') || trimmed(front).ends_with("])");
            const bool isInHeading = !contains(front, "--\n") && !contains(front, "key(s)");
            for (const std::string& ending : {std::string(), rest, "\n..." + rest, " …" + rest, "\n<snip>" + rest}) {
                const std::string pasted = front + ending;
                const bool isUnmarked = pasted.size() <= front.size() + rest.size();
                const bool losesWholeLine = trimmed(front.substr(front.rfind('\n') + 1)).empty();
                QVERIFY2(isInHeading || (isUnmarked && (endsSentence || losesWholeLine)) ||
                             isRightOrSaysSo(pasted, keys),
                         pasted.substr(front.rfind('\n') + 1).c_str());
            }
        }
    }
    VERIFY_ERROR(
        ErrorKind::Truncated, "line 2",
        parseLoadReport("Missing key(s) in state_dict: \"a\".\nsize mismatch for b: copying a param with sha"));
}

void BrokenLinesTest::whatMayHideKeysIsADoubt()
{
    const auto doubtsOf = [](const std::string& text) {
        const SourcePtr source = memorySource("error.txt", "Unexpected keys: ['a']\n" + text);
        return modelFromError(source, checkpointOf("a b"))->contents().doubts;
    };
    QVERIFY(doubtsOf("Missing keys (1): ['c.d'] (train.py:12)\nLoading ...\n").empty());
    QVERIFY(doubtsOf("  print(\"Missing keys:\", missing)\n  missing_keys = model.load(x)\nMissing keys: 0").empty());
    for (const char* text : {"Missing keys: 12", "Missing keys (12): ['c.d']", "Missing keys (first 1): ['c.d']",
                             "Missing keys: ['c.d'] ...", "Missing keys: ['c.d'] and 7 more",
                             "Missing keys: c.d, c.e, ...", "Missing parameters are ['c.d']", R"(ght", "c.d". )",
                             R"(While copying the parameter named "b", whose dimensions)"}) {
        const std::vector<std::string> doubts = doubtsOf(text);
        QVERIFY2(!doubts.empty() && doubts[0].starts_with("Line 2"), text);
    }
}

void BrokenLinesTest::theLimitHoldsForEveryForm()
{
    // The table comes within three keys of the limit, and four other forms add one each.
    static_assert(limits::loadErrorKeys == 2'000'000);
    VERIFY_ERROR(
        ErrorKind::LimitExceeded, "2000000 keys",
        parseLoadReport("{0...999999} | MISSING |\n{3...999999} | UNEXPECTED |\nMissing keys: ['a']\n"
                        "Unexpected keys: b.c\n\nmiss key in ckpt: d, model.pt\nsize mismatch for e: copying a "
                        "param with shape [1] from checkpoint, the shape in current model is [2]."));
}

TEST_SUITE(BrokenLinesTest)
#include "broken_lines_test.moc"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"
