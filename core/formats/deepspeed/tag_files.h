#pragma once

#include "core/io/folder.h"

#include <optional>

namespace ckptscope::deepspeed {

/// The files of a tag folder, by what their names say. `rank` is data-parallel and `part` model-parallel.
struct TagFiles {
    struct Layer {
        int64_t number = 0;
        int64_t part = 0;
        std::string name;
    };

    explicit TagFiles(const Folder& folder);

    /// Under Ulysses, what looks like a part is only a rank's place in its sequence, and all are ranks of one part.
    void foldSequenceRanks(int64_t count);

    /// The name that a file has or should have.
    std::string modelStates(int64_t part, int64_t rank = 0) const;
    std::string optimizerStates(int64_t part, int64_t rank) const;

    bool isStage3 = false;
    bool hasBf16Prefix = false;
    bool isUniversal = false;
    /// One more than the highest number seen.
    int64_t parts = 1;
    int64_t sequenceRanks = 1;
    /// By part, the ranks that have an optimizer file.
    std::map<int64_t, std::vector<int64_t>> optimizerRanks;
    std::vector<Layer> layers;
    std::vector<std::string> experts;
};

std::string expertFile(int64_t layer, int64_t expert);
std::string layerFile(int64_t number);

/// Whether DeepSpeed gives a file this name.
bool isRankFile(const std::string& name);
bool isTagFolder(const Folder& folder);

} // namespace ckptscope::deepspeed
