#include "tests/app/gui/job.h"

using namespace ckptscope;
using namespace ckptscope::test;

/// Whole ports by pointing, in both views.
class DraggingTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void resNetTakesEightDrags();
    void aRuleGoesWhereItWorks();
    void numbersAreShiftedOnlyIfAllCorrespond();
    void theViewStaysPutAfterAJoin();
    void aFilterLeavesSomethingToDropOn();
};

namespace {

QString resNet(bool ofTransformers)
{
    QStringList keys;
    const auto add = [&](const QString& conv, const QString& norm, const QString& layer, int width) {
        const QString size = QString::number(width);
        keys << (ofTransformers ? layer + ".convolution" : conv) + ".weight:" + size + "x2";
        for (const char* name : {".weight:", ".bias:", ".running_mean:"}) {
            keys << (ofTransformers ? layer + ".normalization" : norm) + name + size;
        }
    };
    add("conv1", "bn1", "resnet.embedder.embedder", 3);
    for (int stage = 0; stage < 4; ++stage) {
        for (int block = 0; block < std::array{3, 4, 6, 3}.at(stage); ++block) {
            const QString own = QString("layer%1.%2.").arg(stage + 1).arg(block);
            const QString other = QString("resnet.encoder.stages.%1.layers.%2.").arg(stage).arg(block);
            for (int part = 0; part < 3; ++part) {
                add(own + "conv" + QString::number(part + 1), own + "bn" + QString::number(part + 1),
                    other + "layer." + QString::number(part), 4 + stage);
            }
            if (block == 0) {
                add(own + "downsample.0", own + "downsample.1", other + "shortcut", 4 + stage);
            }
        }
    }
    return keys.join(' ') +
           (ofTransformers ? " classifier.1.weight:9x7 classifier.1.bias:9" : " fc.weight:9x7 fc.bias:9");
}

std::string inStages(const std::string& path)
{
    return "resnet.encoder.stages." + path;
}

void drag(Job& user, const std::string& source, const std::string& target)
{
    user.dragOver(source, target);
    user.release();
}

void mapInnerParts(Job& user)
{
    const std::string block = inStages("0.layers.0.");
    drag(user, "layer1.0.conv1.weight", block + "layer.0.convolution.weight");
    drag(user, "layer1.0.bn1", block + "layer.0.normalization");
    drag(user, "layer1.0.downsample.0.weight", block + "shortcut.convolution.weight");
    drag(user, "layer1.0.downsample.1", block + "shortcut.normalization");
}

QString numbered(const QString& stem, int count)
{
    QStringList keys;
    for (int number = 0; number < count; ++number) {
        keys << stem + QString::number(number) + "x";
    }
    return keys.join(' ');
}

} // namespace

void DraggingTest::resNetTakesEightDrags()
{
    Job user(resNet(false), resNet(true));
    user.click("Trees");
    const QString offer = user.dragOver("layer1", inStages("0.layers"));
    QVERIFY2(offer.startsWith(
                 "Drop to map layer{i} → resnet.encoder.stages.{i-1}.layers\nputs 208 keys in the model's scopes"),
             qPrintable(offer));
    user.release();
    QCOMPARE(user.document.comparison()->rows.model[user.row(Side::Model, inStages("2.layers"))].partner,
             user.row(Side::Checkpoint, "layer3"));
    user.click("Aligned");
    user.positionOf(Side::Model, inStages("2.layers"));
    QVERIFY2(user.lines().contains("layer3 | → mapped; inner names differ | layers"),
             qPrintable(user.lines().join('\n')));

    user.click("Trees");
    mapInnerParts(user);
    drag(user, "conv1.weight", "resnet.embedder.embedder.convolution.weight");
    drag(user, "bn1", "resnet.embedder.embedder.normalization");
    drag(user, "fc", "classifier.1");
    // Both lists were written in the same order, which no rule knows of.
    const Plan& plan = *user.document.comparison()->plan;
    for (size_t key = 0; key < plan.targets.size(); ++key) {
        QVERIFY2(plan.targets[key].sources == std::vector{key},
                 qPrintable(plan.targets[key].key.c_str() + (": " + user.rules())));
    }
}

void DraggingTest::aRuleGoesWhereItWorks()
{
    Job user("first.u.old:3 first.u.b:4 second.u.old:5 second.u.b:6", "s.x.u.new:3 s.x.u.b:4 s.y.u.new:5 s.y.u.b:6");
    user.document.editRules(
        "rules",
        rulesOf(
            R"({"rule": "map", "from": "first", "to": "s.x"}, {"rule": "map", "from": "s.*.u.old", "to": "s.*.u.new"})"));
    user.click("Trees");
    QVERIFY(user.dragOver("second", "s.y").contains("fixes 2 model keys"));
    user.release();
    QCOMPARE(user.rules(), "map first → s.x; map second → s.y; map s.*.u.old → s.*.u.new");
}

void DraggingTest::numbersAreShiftedOnlyIfAllCorrespond()
{
    Job user("fc1.w:3 fc1.b fc2.w:3 fc2.b fc3.w:3 fc3.b", "net.0.w:3 net.0.b net.2.w:3 net.2.b net.4.w:3 net.4.b");
    user.chooseFromMenuBar({"View", "Fold Repeated"});
    user.click("Trees");
    drag(user, "fc1", "net.0");
    QCOMPARE(user.count(Status::Matched), 2);
}

void DraggingTest::theViewStaysPutAfterAJoin()
{
    for (const char* view : {"Aligned", "Trees"}) {
        Job user(numbered("a", 60) + " q:4x3 k:2x3 " + numbered("z", 60),
                 numbered("a", 60) + " qk:6x3 " + numbered("z", 60));
        user.click(view);
        user.clickRow(Side::Checkpoint, "q");
        user.addToSelection(Side::Checkpoint, "k");
        user.dragOver("k", "qk");
        const QPoint before = user.positionOf(Side::Model, "qk");
        user.release();
        user.waitForDialog();
        user.click("OK");
        QCOMPARE(user.rules(), "concat (q|k) → qk");
        QCOMPARE(user.textOf("Selected row"), user.aligned()->isVisible() ? "qk" : "k");
        QVERIFY(std::abs(user.positionOf(Side::Model, "qk").y() - before.y()) <= user.aligned()->rowHeight(0));
    }
}

void DraggingTest::aFilterLeavesSomethingToDropOn()
{
    for (const char* view : {"Aligned", "Trees"}) {
        Job user("same:9 wanted:3 other:5", "same:9 target:4");
        user.click(view);
        user.press(Qt::Key_F, Qt::ControlModifier);
        user.type("wanted");
        drag(user, "wanted", "target");
        QCOMPARE(user.rules(), "map wanted → target");
    }
}

TEST_SUITE(DraggingTest)
#include "dragging_test.moc"
