#pragma once

#include <QTest>

#include <functional>

/// Makes a Qt Test class one of its program's suites, under the name of its file: `core_tests plan_test` runs one.
#define TEST_SUITE(Class)                                                                                              \
    const bool isRegistered##Class = ckptscope::test::addSuite(__FILE__, [] { return std::make_unique<Class>(); });

namespace ckptscope::test {

bool addSuite(const char* file, std::function<std::unique_ptr<QObject>()> make) noexcept;

} // namespace ckptscope::test
