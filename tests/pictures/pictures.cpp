// Works the window on the built-in example, and saves the manual's pictures to the folder that it is given.

#include "app/gui/common/theme.h"
#include "app/gui/values/heatmap_view.h"
#include "tests/app/gui/driver.h"

#include <QApplication>
#include <QDir>
#include <QLabel>
#include <QTableView>

#include <iostream>

using namespace ckptscope;
using namespace ckptscope::test;

namespace {

void takePictures(const QDir& folder)
{
    Driver user;
    const auto save = [&](const QString& name, QWidget* widget) {
        const auto heatmaps = user.window.findChildren<gui::HeatmapView*>();
        user.waitUntil([&] { return std::ranges::none_of(heatmaps, &gui::HeatmapView::isReading); }, "the values");
        QTest::qWait(200);
        if (!widget->grab().save(folder.filePath(name + ".png"))) {
            throw std::runtime_error("cannot write to " + folder.path().toStdString());
        }
    };
    user.window.resize(1400, 860);
    user.openExample();
    user.clickRow(Side::Checkpoint, "embed.weight");
    user.dragOver("adaptor", "audio_adaptor");
    save("window", &user.window);
    user.release();
    user.press(Qt::Key_Return, Qt::ControlModifier);

    user.press(Qt::Key_E, Qt::ControlModifier);
    user.type("asr-converted.safetensors");
    user.waitUntil([&] { return user.find<QLabel>("What is exported")->isVisible(); }, "the summary");
    save("export", QApplication::activeModalWidget());
    user.press(Qt::Key_Escape);

    user.chooseFromMenuBar({"View", "Theme", "Dark"});
    user.press(Qt::Key_D, Qt::ControlModifier);
    user.waitUntil([&] { return user.find<QLabel>("What was compared")->text().contains("identical"); }, "the values");
    user.clickLine(user.find<QTableView>("Changes by tensor"), 6);
    save("values", &user.window);

    user.chooseFromMenuBar({"View", "Theme", "Light"});
    user.document.editRules({}, {});
    user.chooseFromMenuBar({"File", "Close Model"});
    user.openTab("Metadata");
    user.clickRow(Side::Checkpoint, "encoder.blocks.0.attn.qkv.weight");
    save("inspector", &user.window);
}

} // namespace

int main(int argc, char** argv)
{
    QApplication application(argc, argv);
    try {
        gui::applyTheme(application, gui::ThemeChoice::Light);
        takePictures(QDir(QCoreApplication::arguments().value(1, ".")).absolutePath());
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
