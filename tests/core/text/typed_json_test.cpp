#include "core/formats/open.h"
#include "core/formats/safetensors/safetensors_header.h"
#include "core/remap/rules_file.h"
#include "core/text/json.h"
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
    void numbersKeepTheirKind();
    void aHeaderMayHaveAnyValidForm();
    void aMalformedHeaderNamesItsKey();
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
    VERIFY_ERROR(ErrorKind::Damaged, "ends too soon", rulesIn(start + "/* never closed\n]}"));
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

void TypedJsonTest::numbersKeepTheirKind()
{
    const Json json = readJson(*memorySource(
        "a.json", R"([18446744073709551615, -9223372036854775808, 0.1, 1e-400, 1E2, -Infinity, NaN, "NaN"])"));
    QCOMPARE(inlineJson(json),
             R"([18446744073709551615, -9223372036854775808, 0.1, 0.0, 100.0, -Infinity, NaN, "NaN"])");
    VERIFY_ERROR(ErrorKind::Damaged, "not valid", parseJson("[NaN]", "a.json"));
    VERIFY_ERROR(ErrorKind::Damaged, "not valid", parseJson("[9.9e308]", "a.json"));
    VERIFY_ERROR(ErrorKind::Damaged, "not valid", parseJson("[\"\xFF\"]", "a.json"));
    VERIFY_ERROR(ErrorKind::Damaged, "again on line 2", parseJson("{\"a\": \"\\n\\n\",\n\"\\u0061\": 1}", "a.json"));
}

void TypedJsonTest::aHeaderMayHaveAnyValidForm()
{
    const SafetensorsHeader header = parseSafetensorsHeader(
        R"({"\u00e9": {"extra": {"shape": [9], "dtype": 1}, "data_offsets": [0, 6], "shape": [2, 3], "dtype": "U8"},
            "__metadata__": {"shape": "x"}, "s": {"dtype": "U8", "shape": [], "data_offsets": [6, 7], "z": [[null]]}}  )",
        "w");
    QCOMPARE(header.entries.size(), 2);
    QCOMPARE(header.entries[0].key, "é");
    QCOMPARE(header.entries[0].shape, (Shape{2, 3}));
    QCOMPARE(header.entries[1].shape, Shape());
    QCOMPARE(header.entries[1].range, (std::array<int64_t, 2>{6, 7}));
    QCOMPARE(inlineJson(header.metadata), R"({"shape": "x"})");
}

void TypedJsonTest::aMalformedHeaderNamesItsKey()
{
    const std::string start = R"({"dtype": "U8", "data_offsets": [0, 1])";
    std::vector<std::string> entries{"1",
                                     "[]",
                                     R"("U8")",
                                     "{}",
                                     start + "}",
                                     R"({"dtype": ["U8"], "shape": [], "data_offsets": [0, 1]})",
                                     R"({"dtype": 1, "shape": [], "data_offsets": [0, 1]})",
                                     R"({"dtype": "U8", "shape": [], "data_offsets": [1]})"};
    for (const char* shape : {"1", "null", "{}", "[-1]", "[1.0]", "[[1]]", R"(["1"])", "[9223372036854775808]"}) {
        entries.push_back(start + R"(, "shape": )" + shape + "}");
    }
    for (const std::string& entry : entries) {
        VERIFY_ERROR(ErrorKind::Damaged, "'w' is malformed",
                     parseSafetensorsHeader(R"({"__metadata__": {}, "w": )" + entry + "}", "w"));
    }
}

TEST_SUITE(TypedJsonTest)
#include "core/formats/safetensors/safetensors_header.h"
#include "typed_json_test.moc"
