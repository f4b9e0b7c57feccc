#include "core/remap/funasr.h"
#include "core/remap/rules_file.h"
#include "tests/support/support.h"

#include <random>

using namespace ckptscope;
using namespace ckptscope::test;

class RulesTest : public QObject {
    Q_OBJECT

private slots:
    void rewrites_data();
    void rewrites();
    void backtrackingAgreesWithARegularExpression();
    void otherSyntaxes();
    void mistakesInPatternsAreExplained();
    void version1ReadsAndWritesTheSame();
    void aRulesFileIsNeverHalfRead();
    void funasrStrings();
};

void RulesTest::rewrites_data()
{
    QTest::addColumn<QString>("from");
    QTest::addColumn<QString>("to");
    QTest::addColumn<QString>("key");
    QTest::addColumn<QString>("result");
    const auto row = [](const char* from, const char* to, const char* key, const char* result) {
        QTest::addRow("%s on %s", from, key) << from << to << key << result;
    };
    row("layers.1", "x", "a.layers.1.w", "a.x.w");
    row("layers.1", "x", "a.layers.10.w", "no match");
    row("norm", "ln", "pre_norm.w", "no match");
    row("_orig_mod", "", "_orig_mod.h.0._orig_mod.w", "h.0.w");
    row("^module", "", "module.module.w", "module.w");
    row("gamma$", "weight", "gamma.ln.gamma", "gamma.ln.weight");
    row("^", "model.base", "h.w", "model.base.h.w");
    row("$", "weight", "h", "h.weight");
    row("h.*.w*", "layers.*.*_proj", "h.3.wq", "layers.3.q_proj");
    row("^a.**.w$", "**.weight", "a.b.c.w", "b.c.weight");
    row("^a.**.w$", "**.weight", "a.w", "weight");
    row("**", "x.**", "a.b", "x.a.b");
    row("w(1|3|13)", "(gate|up|both)_proj", "mlp.w13.b", "mlp.both_proj.b");
    row("h.{i:24-31}", "h.{i+16}", "h.24.w", "h.40.w");
    row("h.{i:24-31}", "h.{i+16}", "h.2.w", "no match");
    row("up.{i}.b{j}", "up.{3-i}.{2*j+1}", "up.1.b2", "up.2.5");
    row("h.{0-3,7}", "x", "h.7.w", "x.w");
    row("s{i}", "{i}", "s007", "007");
    row(R"(a\*\$)", R"(\{b\})", "a*$.w", "{b}.w");
}

void RulesTest::rewrites()
{
    QFETCH(QString, from);
    QFETCH(QString, to);
    QFETCH(QString, key);
    const auto pattern = compilePattern(Syntax::Segments, from.toStdString(), to.toStdString());
    const auto result = pattern->rewrite(key.toStdString());
    QTEST(QString::fromStdString(result.value_or("no match")), "result");
    QCOMPARE(pattern->matches(key.toStdString()), result.has_value());
}

void RulesTest::backtrackingAgreesWithARegularExpression()
{
    // Long enough that the matcher starts to note where it has been.
    const std::vector<std::array<const char*, 4>> twins{
        {"^*a*b*ab*bbb(a|ab)$", "*-*-*-*", "^([^.]*)a([^.]*)b([^.]*)ab([^.]*)bbb(?:a|ab)$", R"(\1-\2-\3-\4)"},
        {"^**.a.**.b.**.ab.**.bab$", "x.**.**.**.**",
         R"(^((?:[^.]*\.)*)a\.((?:[^.]*\.)*)b\.((?:[^.]*\.)*)ab\.((?:[^.]*\.)*)bab$)", R"(x.\1\2\3\4)"}};
    std::mt19937 random(1);
    for (const auto& [from, to, expression, replacement] : twins) {
        const auto ours = compilePattern(Syntax::Segments, from, to);
        const auto theirs = compilePattern(Syntax::Regex, expression, replacement);
        const bool hasDots = contains(from, ".");
        int matches = 0;
        for (int trial = 0; trial < 300; ++trial) {
            std::string key;
            for (int i = 0; i < 120; ++i) {
                key += hasDots ? "b." : "b";
                key += i > 30 ? "" : std::array{"a", "b", "ab"}[random() % 3] + std::string(hasDots ? "." : "");
            }
            key += std::array{"a", "bab", "c"}[random() % 3];
            auto expected = theirs->rewrite(key);
            if (expected && expected->ends_with('.')) {
                expected->pop_back();
            }
            QCOMPARE(ours->rewrite(key), expected);
            matches += expected ? 1 : 0;
        }
        QVERIFY(matches > 50 && matches < 250);
    }
}

void RulesTest::otherSyntaxes()
{
    QCOMPARE(compilePattern(Syntax::Regex, R"(b(\d)_)", R"(b.\1.)")->rewrite("b1_w").value(), "b.1.w");
    QCOMPARE(compilePattern(Syntax::Prefix, "enc", "speech")->rewrite("enc_aux.w").value(), "speech_aux.w");
    const std::string odd = R"(^a(b|c).{d}*\$)";
    QVERIFY(compilePattern(Syntax::Segments, escapePattern(odd))->matches(odd));
}

void RulesTest::mistakesInPatternsAreExplained()
{
    const auto compile = [](const char* from, const char* to) { compilePattern(Syntax::Segments, from, to); };
    VERIFY_ERROR(ErrorKind::BadRules, "empty", compile("", "a"));
    VERIFY_ERROR(ErrorKind::BadRules, "leave out the dot", compile("module.", ""));
    VERIFY_ERROR(ErrorKind::BadRules, "not closed", compile("h.{i", ""));
    VERIFY_ERROR(ErrorKind::BadRules, "does not capture {j}", compile("h.{i}", "{j}"));
    VERIFY_ERROR(ErrorKind::BadRules, "needs its like", compile("(a|b)", "(x|y|z)"));
    VERIFY_ERROR(ErrorKind::BadRules, "regex", compile(R"(h\.\d)", ""));
    VERIFY_ERROR(ErrorKind::BadRules, "captured index", compile("h.{0-3}", "l.{0-3}"));
    VERIFY_ERROR(ErrorKind::BadRules, "not valid", compilePattern(Syntax::Regex, "(a)", R"(\2)"));
}

/// Users keep files like this one, so it must open unchanged in every release.
void RulesTest::version1ReadsAndWritesTheSame()
{
    const std::string text = R"({
  "version": 1,
  "rules": [
    {"rule": "map", "from": "^blocks.{i}", "to": "layers.{i}", "note": "naïve \"quotes\""},
    {"rule": "copy", "from": "a(.)$", "to": "b\\1", "syntax": "regex", "replace": true, "original": true},
    {"rule": "drop", "keys": "inv_freq$", "enabled": false},
    {"rule": "keep", "keys": "head.", "syntax": "prefix"},
    {"rule": "scope-map", "pairs": [["a,b.", ""], ["module.", ""]]}
  ]
}
)";
    QCOMPARE(rulesText(readRules(*memorySource("rules.json", text))), text);
}

void RulesTest::aRulesFileIsNeverHalfRead()
{
    VERIFY_ERROR(ErrorKind::BadRules, "rule 2: it has the unknown field \"replce\"",
                 rulesOf(R"({"rule": "drop", "keys": "a"}, {"rule": "map", "from": "a", "to": "b", "replce": true})"));
    VERIFY_ERROR(ErrorKind::BadRules, "no rule \"rename\"", rulesOf(R"({"rule": "rename"})"));
    VERIFY_ERROR(ErrorKind::BadRules, "\"to\"", rulesOf(R"({"rule": "map", "from": "a"})"));
    VERIFY_ERROR(ErrorKind::BadRules, "line 2: the version",
                 readRules(*memorySource("r", "{\n"
                                              R"("version": "1", "rules": []})")));
    VERIFY_ERROR(ErrorKind::BadRules, "newer", readRules(*memorySource("r", R"({"version": 2, "rules": []})")));
}

void RulesTest::funasrStrings()
{
    QCOMPARE(describe(parseScopeMap("NONE,a., b.,none")), "None,a., b.,None,module.,None");
    QCOMPARE(parseExcludes("a,b.").size(), size_t{2});
    VERIFY_ERROR(ErrorKind::BadRules, "odd number", parseScopeMap("a,b,c"));
    VERIFY_ERROR(ErrorKind::BadRules, "empty", parseScopeMap(""));
    VERIFY_ERROR(ErrorKind::BadRules, "empty item", parseExcludes("a,"));
}

TEST_SUITE(RulesTest)
#include "core/text/strings.h"
#include "rules_test.moc"
