#pragma once

#include "core/remap/decision.h"
#include "core/tensor/checkpoint.h"

#include <filesystem>

namespace ckptscope {

enum class OutputFormat { Safetensors, Torch, Folder, Dcp };

/// What floating tensors become. Other tensors keep their type.
enum class DTypeChoice { Fp32, Bf16, Fp16, Keep, Model };

/// What a torch file holds around the weights.
enum class Wrap { None, StateDict, Lightning };

enum class IfExists { Refuse, Replace, Skip };

/// Something wrong that only reading or running the weights has shown, such as a NaN.
struct Observation {
    /// The kind of doubt that it raises: "damaged".
    std::string about{};
    std::string why{};
    /// Where it was seen. With neither, it is about the checkpoint as a whole.
    std::vector<std::string> checkpointKeys{};
    std::vector<std::string> modelKeys{};

    bool operator==(const Observation&) const = default;
};
using Observations = std::vector<Observation>;

struct ExportOptions {
    std::filesystem::path output{};
    /// If unset, the output's name decides.
    std::optional<OutputFormat> format{};
    DTypeChoice dtype = DTypeChoice::Fp32;
    /// Rounds what is written as fp32 to the precision of bf16.
    bool roundToBf16 = false;
    /// Asked in turn for the model keys that the checkpoint does not supply. The model itself may be one.
    std::vector<CheckpointPtr> fill{};
    bool allowPartial = false;
    int64_t maxShardBytes = 5'000'000'000;
    Wrap wrap = Wrap::None;
    IfExists ifExists = IfExists::Refuse;
    /// Flushes to the disk before the rename.
    bool sync = true;
    /// Files besides the checkpoints that must never be replaced, such as rules files.
    std::vector<std::filesystem::path> otherInputs{};
    /// Goes on even if master weights do not round to their 16-bit copies.
    bool trustMasters = false;
    /// Refuses while a doubt is open, instead of warning of it.
    bool strict = false;
    /// Each closes the doubt that it is about.
    Decisions decisions{};
    /// Each is a doubt, unless none of its keys is written.
    Observations observations{};
    /// Goes on from the draft of an unfinished export of the same sources and rules, and leaves its own if it is
    /// stopped.
    bool resume = false;
};

/// By the ending of its name.
std::optional<OutputFormat> impliedFormat(const std::filesystem::path& output);
/// The format that is asked for, or else the one that the name implies.
OutputFormat formatOf(const ExportOptions& options);
std::string_view formatName(OutputFormat format);

/// "5GB", "512MiB", "1000". GB is a power of ten, as in transformers.
int64_t parseByteSize(std::string_view text);

} // namespace ckptscope
