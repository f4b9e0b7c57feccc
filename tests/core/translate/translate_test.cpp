#include "core/remap/funasr.h"
#include "core/remap/rules_file.h"
#include "core/translate/funasr_strings.h"
#include "core/translate/python_function.h"
#include "core/translate/shell_command.h"
#include "tests/support/support.h"

#include <QProcess>

using namespace ckptscope;
using namespace ckptscope::test;

/// The Python that is written here is run in tests/frameworks/test_ports.py.
class TranslateTest : public QObject {
    Q_OBJECT

private slots:
    void funAsrStrings_data();
    void funAsrStrings();
    void whatFunAsrCannotSayNamesTheRule();
    void pastedSettings_data();
    void pastedSettings();
    void theShellTakesAnyWordLiterally();
    void pythonRollsLayersUpIntoLoops();
};

void TranslateTest::funAsrStrings_data()
{
    QTest::addColumn<QStringList>("job");
    QTest::addColumn<QString>("scopeMap");
    QTest::addColumn<QString>("excludes");
    const auto row = [](const char* name, const QStringList& job, const char* scopeMap, const char* excludes = "") {
        QTest::newRow(name) << job << scopeMap << excludes;
    };
    row("one pair for a scope",
        {"enc.a.w enc.b.w x", "audio.enc.a.w audio.enc.b.w x", R"({"rule": "map", "from": "enc", "to": "audio.enc"})"},
        "enc.,audio.enc.");
    row("a pair for each layer",
        {"l.0.a.w l.0.a.b l.1.a.w l.1.a.b", "l.0.x.w l.0.x.b l.1.x.w l.1.x.b",
         R"({"rule": "map", "from": "a", "to": "x"})"},
        "l.0.a.,l.0.x.,l.1.a.,l.1.x.");
    row("FunASR strips module. by itself", {"module.a", "a", R"({"rule": "map", "from": "module", "to": ""})"}, "");
    row("a pair that would catch too much is overruled",
        {"s.a s.b s.c a b c", "a b c", R"j({"rule": "map", "from": "^s.(a|b)", "to": "(a|b)", "replace": true})j"},
        "s.,None,c,c");
    row("a keep spares its neighbours",
        {"l.1.w l.1.b l.10.w", "l.1.w l.1.b l.10.w", R"({"rule": "keep", "keys": "l.1"})"}, "", "l.1.");
    row("a dropped key must not load", {"a.w a.b c", "a.w a.b c", R"({"rule": "drop", "keys": "a.w"})"}, "", "a.w");
    row("a comma below the prefix",
        {"a.x,y.w a.x,y.b", "b.x,y.w b.x,y.b", R"({"rule": "map", "from": "a", "to": "b"})"}, "a.,b.");
}

void TranslateTest::funAsrStrings()
{
    QFETCH(QStringList, job);
    const FunAsrStrings strings = toFunAsr(planOf(job[0], job[1], job[2]));
    QTEST(QString::fromStdString(strings.scopeMap), "scopeMap");
    QTEST(QString::fromStdString(strings.excludes), "excludes");
}

void TranslateTest::whatFunAsrCannotSayNamesTheRule()
{
    VERIFY_ERROR(ErrorKind::Refused, "rule 1 (split x → (a|b))",
                 toFunAsr(planOf("x:4", "a b", R"({"rule": "split", "from": "x", "to": ["a", "b"]})")));
    VERIFY_ERROR(ErrorKind::Refused, "rule 1 (map a → b,c): FunASR would split",
                 toFunAsr(planOf("a", "b,c", R"({"rule": "map", "from": "a", "to": "b,c"})")));
    VERIFY_ERROR(ErrorKind::Refused, "rule 1 (keep w): the prefix 'w' would exclude 'w_g'",
                 toFunAsr(planOf("w w_g", "w w_g", R"({"rule": "keep", "keys": "w"})")));
    VERIFY_ERROR(ErrorKind::Refused, "would come from 'module.a'",
                 toFunAsr(planOf("b module.a", "a", R"({"rule": "map", "from": "b", "to": "a"})")));
    VERIFY_ERROR(ErrorKind::Refused, "rule 1",
                 toFunAsr(planOf("None", "a", R"({"rule": "map", "from": "None", "to": "a"})")));
}

void TranslateTest::pastedSettings_data()
{
    QTest::addColumn<QString>("text");
    QTest::newRow("ours") << QString::fromStdString(settingsText({"a.,None", "c,d."}));
    QTest::newRow("hydra") << R"(torchrun train.py ++scope_map="'a.,None'" \)"
                              "\n"
                              R"(  ++excludes='"c,d."' ++lr=1)";
    QTest::newRow("flags") << "--scope-map a.,None --excludes=c,d.";
    QTest::newRow("lists") << "excludes: [c, 'd.']\r\nscope_map:\r\n  - a.\r\n  - None\r\nlr: 1\r\n";
}

void TranslateTest::pastedSettings()
{
    QFETCH(QString, text);
    Rules wanted = parseExcludes("c,d.");
    wanted.insert(wanted.begin(), parseScopeMap("a.,None"));
    QCOMPARE(rulesText(parseFunAsrSettings(text.toStdString())), rulesText(wanted));
    QVERIFY(parseFunAsrSettings(" a.,None\n") == Rules{wanted[0]});
}

void TranslateTest::theShellTakesAnyWordLiterally()
{
    for (const std::string word : {"", "plain/path.pt", "it's \"$(id)\" `x` ~ * !", "line\nbreak\x1b[2J'\\ é"}) {
        QProcess shell;
        shell.start("bash", {"-c", "printf %s " + QString::fromStdString(shellWord(word))});
        QVERIFY(shell.waitForFinished());
        QCOMPARE(shell.readAllStandardOutput().toStdString(), word);
        QCOMPARE(shellWord(word).find_first_of("\n\x1b"), std::string::npos);
    }
}

void TranslateTest::pythonRollsLayersUpIntoLoops()
{
    const QString checkpoint =
        "stem.w stem.b " + layers("up.#.e.0.w up.#.e.1.w up.#.e.2.w up.#.n.w up.#.n.b", {0, 1, 2});
    const std::string python = pythonFunction(planOf(
        checkpoint, "",
        R"({"rule": "map", "from": "up.{i}", "to": "block.{2-i}"}, {"rule": "stack", "from": "e.{n}.w", "to": "all"})"));
    const QString body = QString::fromStdString(python).section("    out = {}\n", 1).section("    return", 0, 0);
    QCOMPARE(body, R"(    out.update(scope(src, "stem.", "stem."))
    for i in range(3):
        out[f"block.{i}.all"] = torch.stack([src[f"up.{2 - i}.e.{e}.w"] for e in range(3)], 0)
        out.update(scope(src, f"up.{i}.n.", f"block.{2 - i}.n."))
)");
}

TEST_SUITE(TranslateTest)
#include "translate_test.moc"
