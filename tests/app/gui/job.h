#pragma once

#include "core/formats/spec/spec.h"
#include "tests/app/gui/driver.h"
#include "tests/support/support.h"

#include <QApplication>
#include <QClipboard>
#include <QLabel>

namespace ckptscope::test {

/// A window on two specs, written as for checkpointOf.
class Job : public Driver {
public:
    Job(const QString& checkpoint, const QString& model)
    {
        openKeys(Side::Checkpoint, checkpoint);
        if (!model.isEmpty()) {
            openKeys(Side::Model, model);
        }
    }

    void openKeys(Side side, const QString& keys)
    {
        const std::string spec = specText(*checkpointOf(keys.toStdString()));
        document.open(side, scratch.write(std::to_string(++m_files) + ".json", spec));
        settle();
    }

    void addToSelection(Side side, const std::string& path)
    {
        QTest::mouseClick(window.windowHandle(), Qt::LeftButton, Qt::ControlModifier, positionOf(side, path));
        settle();
    }

    void waitForLabel(const QString& name, const QString& words)
    {
        waitUntil([&] { return find<QLabel>(name)->text().contains(words); }, qPrintable(words));
    }

    void waitForDialog()
    {
        waitUntil([] { return QApplication::activeModalWidget() != nullptr; }, "a dialog");
        settle();
    }

    void paste(const QString& text)
    {
        QApplication::clipboard()->setText(text);
        press(Qt::Key_V, Qt::ControlModifier);
    }

    QString plan() const { return test::textOf(*document.comparison()->plan); }

    Scratch scratch;

private:
    int m_files = 0;
};

} // namespace ckptscope::test
