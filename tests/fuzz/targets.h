#pragma once

#include "tests/fuzz/exercise.h"

namespace ckptscope::fuzz {

/// One reader, for libFuzzer and for the sweep.
struct FuzzTarget {
    std::string name;
    /// Throws an Error for bad input. Any other exception is a fault of ours.
    std::function<Samples(const std::string& input)> run;
    /// Sound inputs, from the fixtures.
    std::function<std::vector<std::string>()> seeds;
    /// Then an input is the path of a file in the corpus, a line break, and the bytes to put in that file's place.
    bool replacesAFile = false;

    /// Those in tests/fuzz/inputs/NAME: written by hand, or found by the fuzzer.
    std::vector<std::string> keptInputs() const;
};

const std::vector<FuzzTarget>& fuzzTargets();

} // namespace ckptscope::fuzz
