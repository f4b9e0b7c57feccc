#include "core/tensor/fold.h"
#include "core/tensor/key_tree.h"
#include "tests/support/support.h"

using namespace ckptscope;
using namespace ckptscope::test;

/// Where the weights are in a file, and how their keys are folded and arranged.
class KeyTreeTest : public QObject {
    Q_OBJECT

private slots:
    void theRootFollowsWrappersAndLoneDicts();
    void tensorsOutsideTheWeightsAreNamed();
    void onlyAFlatListOfWeightsLeavesTheTree();
    void foldsStandForExactlyTheirKeys();
    void theKeyTreeSortsLayersAndMergesLoneKeys();
};

namespace {

Node dict(std::string name, std::vector<Node> children, Node::Kind kind = Node::Kind::Dict)
{
    return {.name = std::move(name), .kind = kind, .children = std::move(children)};
}

Node leaf(std::string name, const Shape& shape = {1})
{
    return tensorNode(std::move(name), floatTensor({0}, shape));
}

std::string rootOf(std::vector<Node> children)
{
    const Node top = dict({}, std::move(children));
    return findWeightsRoot(top).path;
}

QString folded(const std::string& keys)
{
    std::vector<Fold> folds;
    for (const std::string_view key : split(keys, ' ')) {
        folds.push_back({std::string(key), {}, {}});
    }
    QStringList names;
    for (const Fold& fold : foldKeys(folds)) {
        names << QString::fromStdString(fold.name);
    }
    return names.join(' ');
}

} // namespace

void KeyTreeTest::theRootFollowsWrappersAndLoneDicts()
{
    const Node optimizer = dict("opt", {dict("state", {leaf("m")}), dict("param_groups", {})});
    const Node name{"model", Node::Kind::String, "tiny"};
    QCOMPARE(rootOf({dict("ema", {leaf("w")}), dict("state_dict", {dict("module", {leaf("w")})})}),
             "state_dict.module");
    QCOMPARE(rootOf({name, optimizer, leaf("loss", {}), dict("net", {leaf("w")})}), "net");
    QCOMPARE(rootOf({dict("all", {optimizer}, Node::Kind::List), dict("net", {leaf("w")})}), "net");
    QCOMPARE(rootOf({leaf("bias"), dict("net", {leaf("w")})}), "");
    QCOMPARE(rootOf({dict("g", {leaf("w")}), dict("d", {leaf("w")})}), "");
    QCOMPARE(rootOf({dict("model", {dict("model", {leaf("w")}, Node::Kind::Module)}, Node::Kind::Module)}), "model");
    QCOMPARE(rootOf({dict("trainer", {dict("model", {leaf("w")})}, Node::Kind::Object)}), "trainer.model");
}

void KeyTreeTest::tensorsOutsideTheWeightsAreNamed()
{
    auto contents = std::make_shared<Contents>();
    const Node box = dict("box", {dict("kept", {leaf("x")})}, Node::Kind::Object);
    contents->tree = dict({}, {dict("model", {leaf("w"), leaf("a._extra_state"), box}), dict("ema.v1", {leaf("w")})});
    const Checkpoint checkpoint(contents, std::nullopt);
    QCOMPARE(checkpoint.weights().size(), size_t{1});
    QCOMPARE(checkpoint.extraState().size(), size_t{1});
    QVERIFY(checkpoint.warnings().at(0).ends_with("model.box.kept.x, ema.v1.w"));
    QCOMPARE(checkpoint.withRoot("ema.v1")->weights().at(0).key, "w");
    VERIFY_ERROR(ErrorKind::BadArgument, "'ema.v1'", checkpoint.withRoot("ema"));
}

void KeyTreeTest::onlyAFlatListOfWeightsLeavesTheTree()
{
    const auto keysOf = [](const CheckpointPtr& checkpoint) {
        QStringList keys;
        for (const NamedTensor& weight : checkpoint->weights()) {
            keys << QString::fromStdString(weight.key);
        }
        return keys.join(' ');
    };
    const Node note{"note", Node::Kind::String, "kept"};
    const CheckpointPtr flat = Checkpoint::taking({.tree = dict({}, {leaf("b.w"), note, leaf("a.w")})}, std::nullopt);
    QCOMPARE(keysOf(flat), "b.w a.w");
    QCOMPARE(flat->contents().tree.children.size(), size_t{1});
    QCOMPARE(keysOf(flat->withRoot(".")), "b.w a.w");
    QCOMPARE(flat->withRoot("a.w")->weights().at(0).tensor, flat->weights()[1].tensor);

    const CheckpointPtr nested = Checkpoint::taking({.tree = dict({}, {leaf("w"), dict("ema", {leaf("v")})})}, ".");
    QCOMPARE(keysOf(nested), "w ema.v");
    QCOMPARE(keysOf(nested->withRoot("ema")), "v");
    QVERIFY(!Checkpoint::taking({.tree = dict({}, {leaf("w")}, Node::Kind::Object)}, std::nullopt)
                 ->contents()
                 .lacksWeights);
}

void KeyTreeTest::foldsStandForExactlyTheirKeys()
{
    QCOMPARE(folded("h.0.w h.1.w h.2.w h.5.w h.0.b top"), "h.{0-2,5}.w h.0.b top");
    QCOMPARE(folded("h.0.e.0 h.0.e.1 h.1.e.0 h.1.e.1 h.2.e.0"), "h.{0-1}.e.{0-1} h.2.e.0");
    QCOMPARE(folded("h.0.n h.0.e.0 h.0.e.1 top h.1.e.1 h.1.n h.1.e.0 h.2.n h.1.x.3 h.2.x.3"),
             "h.{0-2}.n h.{0-1}.e.{0-1} top h.{1-2}.x.3");
}

void KeyTreeTest::theKeyTreeSortsLayersAndMergesLoneKeys()
{
    const CheckpointPtr checkpoint = checkpointOf("z.10.w z.10.b z.2.w z.2.b a.fc.w:3");
    const KeyTree tree(checkpoint->weights());
    QCOMPARE(tree.weightsUnder(KeyTree::top), (std::vector<size_t>{2, 3, 0, 1, 4}));
    QCOMPARE(tree[tree.find("a.fc.w")].label, "fc.w");
    QCOMPARE(tree[tree.find("z")].parameters, 8);
}

TEST_SUITE(KeyTreeTest)
#include "core/text/strings.h"
#include "key_tree_test.moc"
