#include "tests/support/suite.h"

#include <QtGlobal>

#ifdef QT_WIDGETS_LIB
#include <QApplication>
using Application = QApplication;
#else
using Application = QCoreApplication;
#endif

#include <filesystem>
#include <iostream>
#include <map>

namespace {

auto& suites()
{
    static std::map<std::string, ckptscope::test::SuiteMaker> byName;
    return byName;
}

} // namespace

bool ckptscope::test::addSuite(const char* file, SuiteMaker make) noexcept
{
    return suites().emplace(std::filesystem::path(file).stem(), make).second;
}

int main(int argc, char** argv)
{
    const Application application(argc, argv);
    QCoreApplication::setAttribute(Qt::AA_Use96Dpi); // as QTEST_MAIN does
    QStringList arguments = QCoreApplication::arguments();
    const auto suite = suites().find(arguments.value(1).toStdString());
    if (suite == suites().end()) {
        std::cerr << "Name a suite, and then any of Qt Test's arguments. The suites are:\n";
        for (const auto& [name, make] : suites()) {
            std::cerr << "  " << name << '\n';
        }
        return 2;
    }
    arguments.removeAt(1);
    return QTest::qExec(suite->second().get(), arguments);
}
