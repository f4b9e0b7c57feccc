#include "core/io/local_file.h"
#include "core/remap/rules_file.h"
#include "tests/app/gui/driver.h"
#include "tests/support/support.h"

#include <QAction>
#include <QDir>
#include <QSplitter>

using namespace ckptscope;
using namespace ckptscope::test;

/// The window reads the files that the released one left.
class ReleasedWindowTest : public QObject {
    Q_OBJECT

private slots:
    void initTestCase() { prepareApplication(); }
    void settingsAreRead();
    void aRecoveryFileIsRestored();
};

namespace {

std::filesystem::path stored(const std::string& name)
{
    return std::filesystem::path(FIXTURES_DIR).parent_path() / "release/stored" / name;
}

void putInHome(const std::string& name, const char* variable, const QString& folder)
{
    const QDir target(qEnvironmentVariable(variable) + folder);
    QFile file(target.filePath(QString::fromStdString(name)));
    QVERIFY(target.mkpath(".") && file.open(QIODevice::WriteOnly));
    file.write(QByteArray::fromStdString(readFile(stored("window") / name)).replace("@STORED@/", stored("").c_str()));
}

} // namespace

void ReleasedWindowTest::settingsAreRead()
{
    const FreshHome home;
    putInHome("settings.ini", "XDG_CONFIG_HOME", "/ckptscope");
    Driver user;
    user.click("model.pt");
    const CheckpointPtr& recent = user.document.opened(Side::Checkpoint).checkpoint;
    QVERIFY(recent);
    QCOMPARE(recent->path(), stored("model.pt").string());

    user.click("Map");
    // Each of these differs from its default.
    const QList<int> sizes = user.find<QSplitter>()->sizes();
    QVERIFY(sizes.at(1) > sizes.at(0) * 3 / 4);
    const auto isChecked = [&user](const QString& words) {
        const auto actions = user.window.findChildren<QAction*>();
        const auto found = std::ranges::find_if(
            actions, [&words](const QAction* action) { return action->text().remove('&').contains(words); });
        return found == actions.end() ? std::nullopt : std::optional((*found)->isChecked());
    };
    QVERIFY(isChecked("Dark") == true);
    QVERIFY(isChecked("Fold Repeated") == false);
    QVERIFY(isChecked("Scroll Together") == false);
}

void ReleasedWindowTest::aRecoveryFileIsRestored()
{
    const FreshHome home;
    for (const char* name : {"recovery.json", "recovery.ini"}) {
        putInHome(name, "XDG_DATA_HOME", "/ckptscope/recovery");
    }
    Driver user;
    user.click("Restore");
    const auto& checkpoint = user.document.opened(Side::Checkpoint);
    const auto& model = user.document.opened(Side::Model);
    QVERIFY(user.document.rules() == readRules(*openLocalFile(stored("every_rule.json"))));
    QVERIFY(checkpoint.checkpoint && model.checkpoint);
    QCOMPARE(checkpoint.checkpoint->root(), "ema");
    QVERIFY(!checkpoint.options.useMasters);
    QCOMPARE(model.checkpoint->contents().steps.chosen, "checkpoint-1");
}

QTEST_MAIN(ReleasedWindowTest)
#include "released_window_test.moc"
