#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

/// What a file may ask of us before it is refused. Each is well above real use, and docs/safety.md lists them.
namespace ckptscope::limits {

/// Of pickled values and of JSON.
constexpr int64_t nesting = 200;
/// Objects of one pickle, or values of one JSON file.
constexpr int64_t values = 20'000'000;

/// Of any JSON file, a safetensors header (the format's own limit), and a zip archive's directory.
constexpr int64_t jsonBytes = int64_t{1} << 29;
constexpr int64_t safetensorsHeaderBytes = 100'000'000;
constexpr int64_t zipDirectoryBytes = int64_t{1} << 30;
/// Of a load error, also with its folded layers written out, and of a TorchScript source file.
constexpr int64_t textBytes = int64_t{1} << 28;
constexpr int64_t loadErrorKeys = 2'000'000;

constexpr int64_t pickleSteps = 200'000'000;
constexpr int64_t pickleStack = 5'000'000;
/// Text and items, counting a text each time that it is referred to.
constexpr int64_t pickleBytes = int64_t{1} << 30;

/// The index of a distributed checkpoint has limits of its own, since it describes every rank's piece of every tensor.
/// Its size bounds the steps. The bytes are those of the packed pickle, and again of the names and shapes copied from
/// it.
constexpr int64_t indexFileBytes = int64_t{1} << 31;
constexpr int64_t indexBytes = int64_t{1} << 32;
constexpr int64_t indexPieces = 10'000'000;
/// Of one object in it. They are searched once for each piece.
constexpr int64_t indexAttributes = 64;

/// A tree with its shared references unfolded may take the floor plus a multiple of its pickle, up to the ceiling.
constexpr int64_t treeFloorBytes = int64_t{1} << 26;
constexpr int64_t treeGrowth = 200;
constexpr int64_t treeBytes = int64_t{1} << 30;

/// The tensors of a torch file may hold the floor plus a multiple of its storages. Zero strides, overlapping views and
/// sparse tensors hold more than is stored.
constexpr int64_t expansionFloorBytes = int64_t{1} << 34;
constexpr int64_t expansion = 8;
/// A gzip file may expand to the floor plus a multiple of its size.
constexpr int64_t gzipFloorBytes = int64_t{1} << 30;
constexpr int64_t gzipExpansion = 100;
/// Of an archive around a checkpoint.
constexpr int64_t archiveMembers = 200'000;
/// One item of a distributed checkpoint, decompressed.
constexpr int64_t zstdBytes = int64_t{1} << 34;

/// Of a checkpoint, and members of a zip archive.
constexpr int64_t keys = 5'000'000;
constexpr int64_t keyBytes = 65'536;
constexpr int64_t keySegments = 256;
/// Rules may make the floor or a multiple of the checkpoint's keys. Copies of copies double with every rule.
constexpr int64_t madeKeysFloor = 1'000'000;
constexpr int64_t madeKeysGrowth = 8;
/// Dots, wildcards and opening brackets in one pattern.
constexpr int64_t patternMarks = 1000;
/// Parts of one unstack, and layers or experts along one axis of a stacked Megatron tensor.
constexpr int64_t stackedParts = 4096;
/// Rules that act on one tensor in turn, and the operations and pieces that make it up, counting one each time that
/// it is used. Both are followed by recursion, and the second can double with every rule.
constexpr int rulesInTurn = 1000;
constexpr int64_t recipeSteps = 10'000'000;
/// Pieces of one tensor that have to be held against each other in pairs.
constexpr int64_t irregularPieces = 5000;
/// Of the two factors that an adapter adds to one weight. They are held in memory.
constexpr int64_t factorElements = int64_t{1} << 29;

/// Of a server's reply that is not a file's bytes, and the pages of one listing, which have up to 1,000 names each.
constexpr int64_t replyBytes = int64_t{1} << 26;
constexpr int64_t listingPages = 2000;

constexpr int64_t ranks = 200'000;

// These keep every sum of sizes far from overflowing.
constexpr int64_t dimensions = 64;
constexpr int64_t tensorElements = int64_t{1} << 40;
constexpr int64_t checkpointElements = int64_t{1} << 50;

inline bool admitKey(std::string_view key)
{
    return std::ssize(key) < keySegments || (std::ssize(key) <= keyBytes && std::ranges::count(key, '.') < keySegments);
}

} // namespace ckptscope::limits
