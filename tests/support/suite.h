#pragma once

#include <QTest>

#include <memory>

/// Makes a Qt Test class one of its program's suites, under the name of its file: `core_tests plan_test` runs one.
#define TEST_SUITE(Class)                                                                                              \
    const bool isRegistered##Class = ckptscope::test::addSuite(__FILE__, &ckptscope::test::makeSuite<Class>);

namespace ckptscope::test {

using SuiteMaker = std::unique_ptr<QObject> (*)();

template <typename Suite>
std::unique_ptr<QObject> makeSuite()
{
    return std::make_unique<Suite>();
}

bool addSuite(const char* file, SuiteMaker make) noexcept;

} // namespace ckptscope::test
