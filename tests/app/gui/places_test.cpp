#include "app/gui/common/text.h"
#include "app/gui/dialogs/ssh_prompt.h"
#include "app/gui/session/settings.h"
#include "app/gui/session/work.h"
#include "tests/app/gui/job.h"

#include <QComboBox>
#include <QLineEdit>
#include <QTimer>
#include <QTreeWidget>

using namespace ckptscope;
using namespace ckptscope::test;

/// The window with the sshd and the Slurm that tests/places/servers.py has started around it.
class PlacesTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase();
    void aRunIsFoundByBrowsingAndRemembered();
    void aPlaceThatDoesNotOpenSaysWhy();
    void workKeepsItsPlaces();
    void anExportRunsOnTheHost_data();
    void anExportRunsOnTheHost();
    void theHostRefusesAFileThatHasChanged();
    void aHostWithoutTheProgramSaysWhatToInstall();
    void valuesThatAreOnlyHereAreNotSentToTheHost();
    void promptsNeedADeliberateAnswer();

private:
    static std::string placeOf(const std::filesystem::path& path, const std::string& host = "direct")
    {
        return "ssh://" + host + path.string();
    }
    /// Runs `steps` while the dialog that the button opens is up.
    static void inPlaceDialog(Driver& driver, const QString& button, const std::function<void()>& steps);
    static void browseTo(Driver& driver, const QString& place);
    static void startExport(Driver& driver, int site, const std::filesystem::path& output);
};

void PlacesTest::initTestCase()
{
    if (!qEnvironmentVariableIsSet("HAS_SSHD")) {
        QSKIP("sshd is not installed");
    }
    prepareApplication();
}

void PlacesTest::inPlaceDialog(Driver& driver, const QString& button, const std::function<void()>& steps)
{
    QTimer poll;
    connect(&poll, &QTimer::timeout, [&] {
        if (QApplication::activeModalWidget()) {
            poll.stop();
            driver.settle();
            steps();
        }
    });
    poll.start(10);
    driver.click(button);
    driver.waitUntil([&poll] { return !poll.isActive(); }, "the dialog");
    driver.settle();
}

void PlacesTest::browseTo(Driver& driver, const QString& place)
{
    driver.type(place);
    driver.press(Qt::Key_Return);
    driver.waitUntil([&] { return driver.textOf("State of the place") != "Connecting…"; }, "the listing");
}

void PlacesTest::startExport(Driver& driver, int site, const std::filesystem::path& output)
{
    driver.press(Qt::Key_E, Qt::ControlModifier);
    for (int row = 0; row < site; ++row) {
        QTest::keyClick(driver.find<QComboBox>("Run on"), Qt::Key_Down);
    }
    driver.find<QLineEdit>("Output")->setFocus();
    driver.type(gui::fromPath(output));
    driver.waitUntil(
        [&] { return driver.button("Export")->isEnabled() || !driver.textOf("What stands in the way").isEmpty(); },
        "the draft");
}

void PlacesTest::aRunIsFoundByBrowsingAndRemembered()
{
    const std::filesystem::path folder = corpus("sources-init-param");
    Driver driver;
    inPlaceDialog(driver, "Open from ssh", [&] {
        browseTo(driver, "direct:" + gui::fromPath(folder / ".." / folder.filename()));
        driver.click("Up");
        auto* list = driver.find<QTreeWidget>("Files");
        driver.waitUntil([&] { return !list->findItems("sources-init-param", Qt::MatchExactly).isEmpty(); },
                         "the folder above");
        list->setFocus();
        QTest::keyClicks(list, "sources-init");
        driver.press(Qt::Key_Return);
        driver.waitUntil([&] { return !list->findItems("lm.pt", Qt::MatchExactly).isEmpty(); }, "the folder");
        driver.clickLine(list, list->indexOfTopLevelItem(list->findItems("lm.pt", Qt::MatchExactly)[0]));
        driver.click("Open");
    });
    QCOMPARE(driver.document.opened(Side::Checkpoint).checkpoint->path(), placeOf(folder / "lm.pt"));

    Driver next;
    inPlaceDialog(next, "Open from ssh", [&] {
        next.clickLine(next.find<QTreeWidget>("Files"), 0);
        next.click("Open");
    });
    QCOMPARE(next.document.opened(Side::Checkpoint).checkpoint->path(), placeOf(folder / "lm.pt"));
}

void PlacesTest::aPlaceThatDoesNotOpenSaysWhy()
{
    Driver driver;
    QString said;
    inPlaceDialog(driver, "Open from ssh", [&] {
        browseTo(driver, "direct:/absent");
        said = driver.textOf("Why the place did not open");
        driver.press(Qt::Key_Escape);
    });
    QCOMPARE(said, "ssh://direct/absent: cannot open it: No such file or directory. Check the path.");
    QCOMPARE(gui::recentPlaces(), QStringList());
}

void PlacesTest::workKeepsItsPlaces()
{
    const std::string place = placeOf(corpus("sources-init-param") / "asr.pt");
    Driver driver;
    driver.open(Side::Checkpoint, place);
    const Scratch scratch;
    const std::filesystem::path file =
        scratch.write("work.json", gui::workText(gui::workIn(driver.document), scratch.path()));
    QCOMPARE(gui::readWork(file).sides.checkpoint.path.string(), place);
}

void PlacesTest::anExportRunsOnTheHost_data()
{
    QTest::addColumn<int>("site");
    QTest::newRow("here") << 0;
    QTest::newRow("there") << 1;
    if (qEnvironmentVariableIsSet("HAS_SLURM")) {
        QTest::newRow("through Slurm") << 2;
    }
}

void PlacesTest::anExportRunsOnTheHost()
{
    QFETCH(int, site);
    const std::filesystem::path source = corpus("deepspeed-zero2-bf16-latest/output");
    const Scratch scratch;
    QCOMPARE(runCli({"export", source.c_str(), "-o", (scratch / "wanted.safetensors").c_str()}).exitCode, 0);
    Driver driver;
    driver.open(Side::Checkpoint, placeOf(source));
    driver.open(Side::Model, scratch / "wanted.safetensors");
    startExport(driver, site, scratch / "it's $(out).safetensors");
    driver.click("Export");
    driver.waitUntil(
        [&] {
            return driver.textOf("What is exported").contains("Wrote") ||
                   !driver.textOf("What stands in the way").isEmpty();
        },
        "the export");
    QCOMPARE(driver.textOf("What stands in the way"), "");
    QCOMPARE(driver.textOf("What is exported").contains("Wrote direct:"), site > 0);
    QVERIFY(parseSafetensors(scratch / "it's $(out).safetensors") == parseSafetensors(scratch / "wanted.safetensors"));
}

void PlacesTest::theHostRefusesAFileThatHasChanged()
{
    const Scratch scratch;
    const std::filesystem::path source = scratch / "asr.pt";
    copy_file(corpus("sources-init-param") / "asr.pt", source);
    Driver driver;
    driver.open(Side::Checkpoint, placeOf(source));
    startExport(driver, 1, scratch / "out.pt");
    last_write_time(source, last_write_time(source) + std::chrono::minutes(1));
    driver.click("Export");
    driver.waitUntil([&] { return !driver.textOf("What stands in the way").isEmpty(); }, "the refusal");
    QVERIFY2(driver.textOf("What stands in the way").contains("other than the window has shown"),
             qPrintable(driver.textOf("What stands in the way")));
    QVERIFY(!exists(scratch / "out.pt"));
}

void PlacesTest::aHostWithoutTheProgramSaysWhatToInstall()
{
    const Scratch scratch;
    Driver driver;
    driver.open(Side::Checkpoint, placeOf(corpus("sources-init-param") / "asr.pt", "bare"));
    startExport(driver, 1, scratch / "out.pt");
    driver.click("Export");
    driver.waitUntil([&] { return !driver.textOf("What stands in the way").isEmpty(); }, "the refusal");
    QVERIFY2(driver.textOf("What stands in the way").contains("ckptscope is not installed there. Unpack"),
             qPrintable(driver.textOf("What stands in the way")));
}

void PlacesTest::valuesThatAreOnlyHereAreNotSentToTheHost()
{
    const Scratch scratch;
    Driver driver;
    driver.open(Side::Checkpoint, placeOf(corpus("sharded-llama-by-folder") / "tiny-llama"));
    driver.open(Side::Model, corpus("sharded-llama-by-folder") / "tiny-llama");
    startExport(driver, 1, scratch / "folder");
    QVERIFY2(driver.textOf("What stands in the way").contains("which direct cannot read"),
             qPrintable(driver.textOf("What stands in the way")));
}

void PlacesTest::promptsNeedADeliberateAnswer()
{
    gui::SshPrompt trust("Are you sure you want to continue connecting (yes/no/[fingerprint])? ", {});
    trust.show();
    QTest::keyClick(&trust, Qt::Key_Return);
    QVERIFY(!trust.isVisible() && trust.result() == QDialog::Rejected);

    gui::SshPrompt code("Verification code: ", {});
    code.show();
    auto* field = code.findChild<QLineEdit*>();
    QTest::keyClicks(field, "123456");
    QVERIFY(!field->displayText().contains('1'));
    QTest::keyClick(field, Qt::Key_Return);
    QCOMPARE(code.result(), QDialog::Accepted);
    QCOMPARE(code.answer(), "123456");
}

TEST_SUITE(PlacesTest)
#include "places_test.moc"
