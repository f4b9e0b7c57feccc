#pragma once

#include <cstdint>

/// The numbers of PKWARE's APPNOTE that the reader and the writer share.
namespace ckptscope::zip {

constexpr uint32_t localSignature = 0x04034b50;
constexpr uint32_t centralSignature = 0x02014b50;
constexpr uint32_t endSignature = 0x06054b50;
constexpr uint32_t end64Signature = 0x06064b50;
constexpr uint32_t locator64Signature = 0x07064b50;

constexpr int64_t localSize = 30;
constexpr int64_t centralSize = 46;
constexpr int64_t endSize = 22;
constexpr int64_t end64Size = 56;
constexpr int64_t locator64Size = 20;

constexpr uint16_t stored = 0;
constexpr uint16_t deflated = 8;
constexpr uint16_t zip64Field = 1;
/// In a 32-bit field: the value is in the zip64 field.
constexpr int64_t saturated = 0xFFFFFFFF;

} // namespace ckptscope::zip
