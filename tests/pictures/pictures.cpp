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
        const auto surveyors = user.window.findChildren<gui::Surveyor*>();
        user.waitUntil([&] { return std::ranges::none_of(surveyors, &gui::Surveyor::isRunning); }, "the statistics");
        QTest::qWait(200);
        if (!widget->grab().save(folder.filePath(name + ".png"))) {
            throw std::runtime_error("cannot write to " + folder.path().toStdString());
        }
    };
    user.window.resize(1366, 740);
    save("start", &user.window);
    user.openExample();
    user.click("Trees");
    user.dragOver("adaptor", "audio_adaptor");
    save("trees", &user.window);
    user.release();
    user.click("Aligned");
    user.clickRow(Side::Model, "encoder.blocks.0.self_attn.qkv.weight");
    save("window", &user.window);

    user.press(Qt::Key_Return, Qt::ControlModifier);
    user.press(Qt::Key_E, Qt::ControlModifier);
    user.type("/tmp/asr.safetensors");
    user.click("Fill them from");
    user.waitUntil([&] { return user.button("Export")->isEnabled(); }, "the summary");
    save("export", QApplication::activeModalWidget());
    user.press(Qt::Key_Escape);

    user.chooseFromMenuBar({"View", "Theme", "Dark"});
    user.click("Values");
    user.waitUntil([&] { return user.textOf("Result of the comparison").contains("identical"); }, "the values");
    user.clickLine(user.find<QTableView>("Changes by tensor"), 6);
    save("values", &user.window);

    user.chooseFromMenuBar({"View", "Theme", "Light"});
    user.click("Inspect");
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
