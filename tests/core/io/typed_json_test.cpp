#include "core/formats/open.h"
#include "core/io/json.h"
#include "core/remap/rules_file.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

/// Comments and trailing commas, in the files that people type.
class TypedJsonTest : public QObject {
    Q_OBJECT

private slots:
    void aRulesFileMayHaveThem();
    void aSpecMayStartWithAComment();
    void errorsKeepTheirLines();
    void nothingElseIsExcused();
};

namespace {

Rules rulesIn(const std::string& text)
{
    return readRules(*memorySource("rules.json", text));
}

} // namespace

void TypedJsonTest::aRulesFileMayHaveThem()
{
    const Rules typed = rulesIn(R"(// it's "mine, {
        {"version": 1, /* NaN ] */ "rules": [
            {"rule": "map", "from": "a//b", "to": "c", "note": "\" /* ,] */ \\",}, // why
            // {"rule": "drop", "keys": "c"},
        ], /**/ } // end)");
    const Rules wanted{{MapRule{"a//b", "c"}, true, "\" /* ,] */ \\"}};
    QVERIFY(typed == wanted);
}

void TypedJsonTest::aSpecMayStartWithAComment()
{
    const Scratch scratch;
    for (const std::string& comment : {std::string("// spec\n"), "\xEF\xBB\xBF /*" + std::string(5000, '*') + "/"}) {
        const auto path = scratch.write("model.json", comment + R"({"w": {"dtype": "F32", "shape": [2, 3,],},})");
        QCOMPARE(weightOf(*openCheckpoint(path), "w")->shape(), (Shape{2, 3}));
    }
}

void TypedJsonTest::errorsKeepTheirLines()
{
    const std::string start = "/* \" [ ,\n*/ {\"version\": 1, \"rules\": [ // {,\n"
                              "{\"rule\": \"drop\", \"keys\": \"a\",},\n// ,\n";
    VERIFY_ERROR(ErrorKind::BadRules, "line 5, rule 2", rulesIn(start + R"({"rule": "nothing"}]})"));
    VERIFY_ERROR(ErrorKind::Damaged, "line 5", rulesIn(start + R"({"rule" "drop"}]})"));
    VERIFY_ERROR(ErrorKind::Damaged, "line 5", rulesIn(start + "/* never closed\n]}"));
    const Scratch scratch;
    const auto spec = scratch.write("model.json", "{ // a, b\n\"a\": {\"dtype\": \"F32\", \"shape\": []},\n\"b\": 1}");
    VERIFY_ERROR(ErrorKind::Damaged, "line 3", openCheckpoint(spec));
}

void TypedJsonTest::nothingElseIsExcused()
{
    for (const char* text : {"[,]", "[1,,]", R"({"a":,})", "[1],", "[1 / 2]", "[1/**/2]"}) {
        VERIFY_ERROR(ErrorKind::Damaged, "not valid", readJson(*memorySource("a.json", text)));
    }
    const Scratch scratch;
    for (const std::string ending : {",}", "/**/}"}) {
        const std::string header = R"({"w": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]})" + ending;
        const auto path =
            scratch.write("w.safetensors", static_cast<char>(header.size()) + std::string(7, 0) + header + "x");
        VERIFY_ERROR(ErrorKind::Damaged, "not valid", openCheckpoint(path));
    }
}

QTEST_GUILESS_MAIN(TypedJsonTest)
#include "typed_json_test.moc"
