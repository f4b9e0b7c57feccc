// libFuzzer's entry points. FUZZ_TARGET names the reader, and its seeds are written into the folder FUZZ_CORPUS.

#include "core/io/error.h"
#include "core/io/parallel.h"
#include "tests/fuzz/targets.h"

#include <algorithm>
#include <fstream>
#include <iostream>

using namespace ckptscope;
using fuzz::FuzzTarget;

namespace {

const FuzzTarget* target = nullptr;

void writeSeeds(const std::filesystem::path& folder)
{
    std::filesystem::create_directories(folder);
    for (const auto& inputs : {target->seeds(), target->keptInputs()}) {
        for (const std::string& input : inputs) {
            std::ofstream(folder / ("seed-" + std::to_string(std::hash<std::string>()(input))), std::ios::binary)
                << input;
        }
    }
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/)
{
    const char* name = std::getenv("FUZZ_TARGET");
    const auto found = std::ranges::find(fuzz::fuzzTargets(), std::string_view(name ? name : ""), &FuzzTarget::name);
    if (found == fuzz::fuzzTargets().end()) {
        for (const FuzzTarget& each : fuzz::fuzzTargets()) {
            std::cout << each.name << '\n';
        }
        std::exit(name ? 2 : 0);
    }
    target = &*found;
    setDefaultThreadCount(1);
    if (const char* folder = std::getenv("FUZZ_CORPUS")) {
        writeSeeds(folder);
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size)
{
    try {
        target->run({bytes, size});
    } catch (const Error&) {
        return 0;
    }
    return 0;
}
// NOLINTEND(readability-identifier-naming)
