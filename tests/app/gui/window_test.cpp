#include "app/gui/compare/pointing/preview_card.h"
#include "tests/app/gui/driver.h"
#include "tests/support/support.h"

#include <QLabel>
#include <QLineEdit>
#include <QTabBar>
#include <QTextEdit>
#include <QTreeWidget>

using namespace ckptscope;
using namespace ckptscope::test;

class WindowTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void openMapExcludeUndoAndExport();
    void oneDragCoversAllLayersAndCanBeNarrowed();
    void escapeCancelsADrag();
    void theKeyboardMarksAndPicks();
    void aSourceThatMatchesCanBeReplaced();
    void selectingARowBringsItsPartnerLevel();
    void filtersAndSearchNarrowBothTrees();
    void rulesAreEditedReorderedSwitchedOffAndSaved();
    void anotherRootKeepsTheRulesAndCanBeUndone();
    void aRunIsChosenAndItsStepsKeepTheRules();
    void metadataAndFilesShowWhatIsBehindTheWeights();
    void disagreeingMastersStopAnExportUntilTrusted();
    void exportWaitsForADecisionOnUnresolvedKeys();
    void aBadFileIsExplainedApartAndLosesNothing();
};

namespace {

int heightOnScreen(Driver& user, Side side, const std::string& path)
{
    const gui::KeyTreeView* view = user.view(side);
    return view->viewport()
        ->mapTo(&user.window, view->visualRect(view->keys().indexOf(user.row(side, path))).center())
        .y();
}

bool isShown(Driver& user, Side side, const std::string& path)
{
    return user.view(side)->keys().indexOf(user.row(side, path)).isValid();
}

void finishExport(Driver& user)
{
    user.waitUntil([&] { return user.button("Export")->isEnabled(); }, "Export to be possible");
    user.click("Export");
    user.waitUntil([&] { return user.find<QLabel>("What is exported")->text().startsWith("✓ Wrote"); }, "the export");
    user.click("Close");
}

} // namespace

/// The same job as FunASR's loader did for this case, so its result is the truth.
void WindowTest::openMapExcludeUndoAndExport()
{
    const auto folder = corpus("rules-rename-excludes");
    const Scratch scratch;
    Driver user;
    user.answerFileDialog((folder / "model.pt").c_str(), [&] { user.click("Open a checkpoint"); });
    user.answerFileDialog((folder / "model.safetensors").c_str(), [&] { user.press(Qt::Key_M, Qt::ControlModifier); });
    const int64_t missing = user.count(Status::Missing);
    QVERIFY(missing > 0);

    QCOMPARE(user.dragOver("encoder", "audio_encoder"),
             QString("Drop to map encoder → audio_encoder\nfixes %1 model keys and %1 unexpected, breaks none")
                 .arg(missing));
    QCOMPARE(user.rules(), "");
    user.release();
    QCOMPARE(user.document.comparison()->plan->keys.problems(), 0);

    user.chooseFromContextMenu(Side::Checkpoint, "encoder", "Exclude");
    QCOMPARE(user.count(Status::Missing), missing);
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(user.count(Status::Missing), 0);

    user.chooseFromContextMenu(Side::Model, "decoder.embed", "Exclude");
    user.chooseFromContextMenu(Side::Model, "decoder.embed_norm", "Exclude");
    user.chooseFromContextMenu(Side::Model, "audio_encoder.layers.1.norm", "here only");
    user.click("Undo");
    user.click("Redo");
    QCOMPARE(user.count(Status::Excluded), 9);

    user.click("Export");
    user.type((scratch / "out.safetensors").c_str());
    finishExport(user);
    QVERIFY(parseSafetensors(scratch / "out.safetensors") == parseSafetensors(folder / "expected.safetensors"));
}

void WindowTest::oneDragCoversAllLayersAndCanBeNarrowed()
{
    Driver user;
    user.openExample();
    const int64_t matched = user.count(Status::Matched);
    user.dragOver("encoder.blocks.2.attn.out.weight", "encoder.blocks.2.self_attn.out.weight");
    user.release();
    QCOMPARE(user.rules(), "drop ^specaug; map attn → self_attn");
    QCOMPARE(user.count(Status::Matched), matched + 8);

    for (const auto& [reach, keys] :
         {std::pair("This scope", 1), std::pair("All layers", 8), std::pair("This key", 1)}) {
        const Rules before = user.document.rules();
        user.click(reach);
        user.waitUntil([&] { return user.document.rules() != before && !user.document.isBusy(); }, reach);
        QCOMPARE(user.count(Status::Matched), matched + keys);
    }
    QCOMPARE(user.document.rules().size(), size_t{2});
}

void WindowTest::escapeCancelsADrag()
{
    Driver user;
    user.openExample();
    user.dragOver("adaptor", "audio_adaptor");
    user.press(Qt::Key_Escape);
    user.release();
    QCOMPARE(user.rules(), "drop ^specaug");
}

void WindowTest::theKeyboardMarksAndPicks()
{
    Driver user;
    user.openExample();
    user.click("Trees");
    user.clickRow(Side::Checkpoint, "embed.weight");
    user.press(Qt::Key_Space);
    QVERIFY(user.view(Side::Model)->hasFocus());
    user.press(Qt::Key_Down);
    const auto* card = user.find<gui::PreviewCard>();
    QTRY_VERIFY(card->isVisible() && card->text().startsWith("Enter to copy embed → lm_head"));
    user.press(Qt::Key_Return);
    QCOMPARE(user.rules(), "drop ^specaug; copy embed → lm_head");
}

void WindowTest::aSourceThatMatchesCanBeReplaced()
{
    Driver user;
    user.openExample();
    QVERIFY(user.dragOver("adaptor.norm", "encoder.blocks.0.norm").contains("replaces 2 that matched"));
    user.release();
    const Plan& plan = *user.document.comparison()->plan;
    const Target& target = *std::ranges::find(plan.targets, "encoder.blocks.0.norm.weight", &Target::key);
    QCOMPARE(plan.sourceKey(target.sources.at(0)), "adaptor.norm.weight");
    QCOMPARE(user.count(Status::Conflict), 0);
}

void WindowTest::selectingARowBringsItsPartnerLevel()
{
    Driver user;
    user.openExample();
    user.click("Trees");
    for (const char* path : {"ctc.weight", "encoder.blocks.3.norm.bias", "encoder.conv", "embed.weight"}) {
        for (const Side side : gui::bothSides) {
            user.clickRow(side, path);
            QCOMPARE(heightOnScreen(user, Side::Checkpoint, path), heightOnScreen(user, Side::Model, path));
        }
    }
    QVERIFY(user.find<QTextEdit>("Details of the selected row")->toPlainText().contains("tied to lm_head.weight"));
}

void WindowTest::filtersAndSearchNarrowBothTrees()
{
    Driver user;
    user.openExample();
    user.click("Trees");
    user.click("wrong shape");
    QVERIFY(isShown(user, Side::Model, "ctc.bias") && isShown(user, Side::Checkpoint, "ctc.bias"));
    QVERIFY(!isShown(user, Side::Model, "encoder"));
    user.click("wrong shape");
    user.press(Qt::Key_F, Qt::ControlModifier);
    user.type("QKV");
    QVERIFY(isShown(user, Side::Checkpoint, "encoder.blocks.3.attn.qkv.weight"));
    QVERIFY(!isShown(user, Side::Checkpoint, "ctc"));
    user.press(Qt::Key_Escape);
    QVERIFY(isShown(user, Side::Checkpoint, "ctc"));
}

void WindowTest::rulesAreEditedReorderedSwitchedOffAndSaved()
{
    const Scratch scratch;
    Driver user;
    user.openExample();
    user.openTab("Rules");
    user.click("+ Add");
    user.type("adaptor.");
    QVERIFY(!user.button("OK")->isEnabled());
    user.type("adaptor");
    user.press(Qt::Key_Tab);
    user.type("audio_adaptor");
    user.press(Qt::Key_Return);

    auto* list = user.find<QTreeWidget>("Rules");
    QCOMPARE(list->topLevelItem(1)->text(2), "4");
    user.click(list->viewport(), list->visualItemRect(list->topLevelItem(1)).center());
    user.press(Qt::Key_Up, Qt::ControlModifier);
    user.press(Qt::Key_Return);
    user.type("^adaptor");
    user.press(Qt::Key_Return);
    QCOMPARE(user.rules(), "map ^adaptor → audio_adaptor; drop ^specaug");

    const int64_t matched = user.count(Status::Matched);
    user.click(list->viewport(), {10, list->visualItemRect(list->topLevelItem(0)).center().y()});
    QCOMPARE(user.count(Status::Matched), matched - 4);

    const Rules saved = user.document.rules();
    const QString path = (scratch / "port.json").c_str();
    QVERIFY(user.document.hasUnsavedRules());
    user.answerFileDialog(path, [&] { user.press(Qt::Key_S, Qt::ControlModifier); });
    QVERIFY(!user.document.hasUnsavedRules());
    user.press(Qt::Key_Delete);
    QCOMPARE(user.rules(), "drop ^specaug");
    user.answerFileDialog(path, [&] { user.press(Qt::Key_L, Qt::ControlModifier); });
    QVERIFY(user.document.rules() == saved);
}

void WindowTest::anotherRootKeepsTheRulesAndCanBeUndone()
{
    Driver user;
    user.openExample();
    user.chooseFromButton("root: model", "ema");
    QCOMPARE(user.document.comparison()->plan->checkpoint->root(), "ema");
    QCOMPARE(user.rules(), "drop ^specaug");
    user.press(Qt::Key_Z, Qt::ControlModifier);
    QCOMPARE(user.document.comparison()->plan->checkpoint->root(), "model");
}

void WindowTest::aRunIsChosenAndItsStepsKeepTheRules()
{
    const Scratch scratch;
    scratch.copy("deepspeed-zero2-bf16-latest/output", "runs/first");
    scratch.copy("dcp-zstd/checkpoint", "runs/second");
    Driver user;
    user.answerFileDialog((scratch / "runs").c_str(), [&] { user.click("Open a checkpoint"); });
    user.chooseFromButton("Choose a run", "first");
    user.chooseFromContextMenu(Side::Checkpoint, "allowed", "Exclude");
    QVERIFY(user.button("global_step4")->toolTip().contains("latest"));

    user.chooseFromButton("global_step4", "global_step2");
    const Plan& plan = *user.document.comparison()->plan;
    QCOMPARE(plan.checkpoint->contents().tree.child("global_steps")->text, "2");
    QCOMPARE(plan.keys[Status::Excluded], 1);
}

void WindowTest::metadataAndFilesShowWhatIsBehindTheWeights()
{
    Driver user;
    user.answerFileDialog(corpus("megatron-dist-moe-ep2/checkpoints").c_str(),
                          [&] { user.click("Open a checkpoint"); });
    user.clickRow(Side::Checkpoint, "output_layer.weight");
    const QString details = user.find<QTextEdit>("Details of the selected row")->toPlainText();
    QVERIFY2(details.contains("master weights") && details.contains(".distcp"), qPrintable(details));

    user.openTab("Metadata");
    user.click(user.find<QLineEdit>("Search the metadata"), {10, 10});
    user.type("args.num_experts");
    const auto* metadata = user.find<QTreeWidget>("Metadata");
    QTRY_COMPARE(metadata->topLevelItem(0)->text(1), "4");

    user.openTab("Files");
    QTRY_COMPARE(user.find<QTreeWidget>("Files")->findItems(".metadata", Qt::MatchEndsWith).size(), 1);
}

void WindowTest::disagreeingMastersStopAnExportUntilTrusted()
{
    const Scratch scratch;
    const std::string states = "/mp_rank_00_model_states.pt";
    scratch.copy("deepspeed-zero2-bf16-latest/output/global_step4", "tag");
    scratch.write("tag" + states, readFile(corpus("deepspeed-zero2-bf16-latest/output/global_step2" + states)));
    Driver user;
    user.answerFileDialog((scratch / "tag").c_str(), [&] { user.click("Open a checkpoint"); });
    user.click("Export");
    user.type((scratch / "out.safetensors").c_str());
    user.waitUntil([&] { return user.button("Export")->isEnabled(); }, "Export to be possible");
    user.click("Export");
    QTRY_VERIFY(user.find<QLabel>("What stands in the way")->text().contains("do not round"));
    QCOMPARE(scratch.list(), "tag");
    user.click("Go on with the master");
    finishExport(user);
    QVERIFY(parseSafetensors(scratch / "out.safetensors") ==
            parseSafetensors(corpus("deepspeed-zero2-bf16-latest/expected.safetensors")));
}

void WindowTest::exportWaitsForADecisionOnUnresolvedKeys()
{
    const Scratch scratch;
    const auto output = scratch.write("out.pt", "old");
    Driver user;
    user.openExample();
    user.press(Qt::Key_E, Qt::ControlModifier);
    user.type(output.c_str());
    const auto* problem = user.find<QLabel>("What stands in the way");
    QTRY_VERIFY(user.find<QLabel>("What is exported")->text().endsWith("kB, a torch file"));
    QVERIFY(problem->text().contains("would have no values") && !user.button("Export")->isEnabled());
    const QTreeWidgetItem* gap = user.find<QTreeWidget>("Summary")->topLevelItem(0);
    QVERIFY(gap->data(0, Qt::AccessibleTextRole).toString().endsWith("model keys unresolved.") && !gap->isExpanded());
    QCOMPARE(gap->child(0)->data(0, Qt::AccessibleTextRole).toString(), "encoder.blocks.{0-3}.self_attn.qkv.weight");

    user.click("Leave the rest out");
    QTRY_VERIFY(problem->text().contains("already exists"));
    QVERIFY(user.find<QLineEdit>("Python that loads the result")
                ->text()
                .endsWith("out.pt\", weights_only=True), strict=False)"));
    user.click("Replace the existing");
    finishExport(user);
    QCOMPARE(std::ssize(openCheckpoint(output)->weights()), user.count(Status::Matched));
}

void WindowTest::aBadFileIsExplainedApartAndLosesNothing()
{
    Driver user;
    user.openExample();
    user.answerFileDialog(corpus("torch-refuse-error-page/pytorch_model.bin").c_str(),
                          [&] { user.press(Qt::Key_O, Qt::ControlModifier); });
    const auto* message = user.find<QLabel>("Why the checkpoint did not open");
    QVERIFY(message->isVisible() && message->text().contains("pytorch_model.bin: it is a web page"));
    QVERIFY(message->text().endsWith("asr-epoch12.pt is still open."));
    QVERIFY(!user.find<QWidget>("The checkpoint")->isAncestorOf(message));
    user.click("Dismiss");
    QVERIFY(!message->isVisible());
    QVERIFY(user.count(Status::Matched) > 0);
}

TEST_SUITE(WindowTest)
#include "window_test.moc"
