#include "core/model/load_error/load_report.h"
#include "core/model/model.h"
#include "core/remap/report.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

/// What PyTorch and transformers print is tested on their real output, in tests/frameworks/test_models.py.
class LoadReportTest : public QObject {
    Q_OBJECT

private slots:
    void lists_data();
    void lists();
    void aCutListIsRefused();
    void unknownShapesMatchAnythingAndAreCounted();
    void aDiscardedKeyDoesNotMatchItself();
    void doubtsAreSaid();
};

namespace {

CheckpointPtr modelOf(const std::string& text, const CheckpointPtr& checkpoint)
{
    return modelFromError(memorySource("error.txt", text), checkpoint);
}

} // namespace

void LoadReportTest::lists_data()
{
    QTest::addColumn<QString>("text");
    QTest::addColumn<QString>("keys");
    QTest::newRow("lists") << "INFO Missing keys: ['a.b', 'c']\nUnexpected keys: {'d'}\n" << "-a.b -c +d";
    QTest::newRow("empty") << "missing keys: []\nunexpected keys: set()\nmissing keys: 12\nMissing keys: None\n" << "";
    QTest::newRow("pprint") << "{'missing_keys': ['a',\n                  'b',\n],\n 'unexpected_keys': []}" << "-a -b";
    QTest::newRow("bare") << "unexpected key in source state_dict: fc.weight, fc.bias\n\nmissing keys in source "
                             "state_dict: a.b\nDone in 3 s."
                          << "-a.b +fc.weight +fc.bias";
    QTest::newRow("one to a line") << "Missing keys:\n  - a.b\n  - c.d\nDone\n" << "-a.b -c.d";
    QTest::newRow("source code in a traceback")
        << "  print(f\"Missing keys: {missing}\")\n  missing_keys, unexpected_keys = model.load(x)\n  \"Missing key(s) "
           "in state_dict: {}. \".format(\n  missing_keys = [k for k in x]"
        << "";
    QTest::newRow("quotes and commas") << R"(Missing key(s) in state_dict: "it's", "a"b", "x,y". )"
                                          "\n"
                                          R"(unexpected_keys=["it's", 'a\'"b'])"
                                       << R"(-it's -a"b -x,y +it's +a'"b)";
    QTest::newRow("broken by the terminal")
        << "[rank1]: Missing key(s) in state_dict: \"enco\r\nder.w\", \r\n\"b\". \r\n"
        << "-encoder.w -b";
    QTest::newRow("escaped")
        << R"(RuntimeError('Error(s) in loading state_dict for M:\n\tMissing key(s) in state_dict: "a". \n\tUnexpected key(s) in state_dict: "b". '))"
        << "-a +b";
    QTest::newRow("FunASR")
        << "Warning, miss key in ckpt: ctc.w, /m/model.pt\nWarning, miss key in ckpt: ctc.b, mapped: ctc.b\nMiss key "
           "in ckpt: model: x, ckpt: module.x\n"
           "ignore_init_mismatch:True, dst: ('h.w', torch.Size([5, 2])), src: ('h.w', torch.Size([4, 2]))"
        << "-ctc.w -ctc.b -x h.w:4×2>5×2";
    QTest::newRow("transformers 4")
        << "Some weights of the model checkpoint at m were not used when initializing Bert: ['cls.w']\n"
           "Some weights of Bert were not initialized from the model checkpoint at m and are newly initialized: "
           "['c.w', 'c.b']\n"
           "- h.b: found shape torch.Size([2]) in the checkpoint and torch.Size([]) in the model instantiated"
        << "-c.w -c.b +cls.w h.b:2>scalar";
}

void LoadReportTest::lists()
{
    QFETCH(QString, text);
    const LoadReport report = parseLoadReport(text.toStdString());
    std::string keys;
    for (const std::string& key : report.missing) {
        keys += " -" + key;
    }
    for (const std::string& key : report.unexpected) {
        keys += " +" + key;
    }
    for (const auto& [key, inCheckpoint, inModel] : report.mismatches) {
        keys += " " + key + ":" + shapeText(inCheckpoint) + ">" + shapeText(inModel);
    }
    QTEST(QString::fromStdString(keys).trimmed(), "keys");
}

void LoadReportTest::aCutListIsRefused()
{
    for (const char* text :
         {"\nMissing key(s) in state_dict: \"a\", \"b", "\nMissing keys: ['a', 'b', ...]", "\nMissing keys: ['a', 'b'",
          "\nMissing key(s) in state_dict: \"a\", \"b\n\tUnexpected key(s) in state_dict: \"c\". "}) {
        VERIFY_ERROR(ErrorKind::Truncated, "line 2", parseLoadReport(text));
    }
}

void LoadReportTest::unknownShapesMatchAnythingAndAreCounted()
{
    const CheckpointPtr checkpoint = checkpointOf("same old:7x3 grown:4");
    const CheckpointPtr model = modelOf(
        "Missing key(s) in state_dict: \"new\", \"more\". Unexpected key(s) in state_dict: \"old\". size mismatch for "
        "grown: "
        "copying a param with shape torch.Size([4]) from checkpoint, the shape in current model is torch.Size([5]).",
        checkpoint);
    const Plan plan = makePlan(checkpoint, model, rulesOf(R"({"rule": "map", "from": "old", "to": "new"})"));
    QCOMPARE(textOf(plan), "same grown:shape_mismatch new<-old more:missing");
    QCOMPARE(plan.unverified, 1);
    QCOMPARE(loadedText(plan), "50.0% of the model's keys load");
    QVERIFY(model->warnings().empty());
}

void LoadReportTest::aDiscardedKeyDoesNotMatchItself()
{
    const CheckpointPtr checkpoint = checkpointOf("same head stale");
    const CheckpointPtr model =
        modelOf("shape mismatch keys: ['head', 'stale']\nmissing keys: ['head']\nunexpected keys: []", checkpoint);
    QCOMPARE(textOf(makePlan(checkpoint, model, {})), "same head:shape_mismatch +stale");
}

void LoadReportTest::doubtsAreSaid()
{
    const CheckpointPtr checkpoint = checkpointOf("model.a model.b");
    const auto doubt = [&](const std::string& text) {
        return QString::fromStdString(modelOf(text, checkpoint)->warnings().at(0));
    };
    QVERIFY(doubt("Unexpected keys: ['x']").contains("another checkpoint"));
    QVERIFY(doubt("Missing keys: ['model.a'] Unexpected keys: []").contains("another checkpoint"));
    QVERIFY(doubt("miss key in ckpt: c").contains("nothing of unexpected keys"));
    QVERIFY(doubt("Unexpected keys: ['b']").contains("without 'model.'"));
    QCOMPARE(textOf(makePlan(checkpoint, modelOf("Unexpected keys: ['b']", checkpoint), {})),
             "a:missing +model.a +model.b");
}

TEST_SUITE(LoadReportTest)
#include "load_report_test.moc"
