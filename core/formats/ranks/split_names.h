#pragma once

#include "core/io/folder.h"

/// What the numbers in a file's name, and in its folder's, say about other ranks.
namespace ckptscope {

/// The files whose paths differ from one file's only in one number.
struct NumberedSet {
    enum class Counts : uint8_t {
        Anything, ///< "model_0"
        Parts,    ///< "shard0", "tp0"; or the degree of a whole model, as in "tp2"
        Ranks,    ///< "tp_rank_00", "consolidated.00"; any number but 0 shows that there are others
    };

    Counts counts = Counts::Anything;
    int64_t number = 0;
    /// Without the file itself.
    std::map<int64_t, Location> others{};
    /// Otherwise numbers that count anything are taken for epochs if they do not start at 0.
    bool mayCountFromOne = false;
};

/// One for each number that could count ranks. Those of epochs, steps, folds and seeds cannot.
std::vector<NumberedSet> numberedSetsOf(const Location& location);

/// Whether a name states that there are several ranks, as DeepSeek's "model0-mp4" does.
bool statesSeveralRanks(const std::string& file);

} // namespace ckptscope
