#pragma once

#include "core/kernels/aten_interface.h"

#include <filesystem>

/// Arithmetic that needs LibTorch, which is loaded by the first call.
namespace ckptscope::kernels {

/// For programs that do not keep the module in ../lib/ckptscope, seen from their executable.
void setAtenModulePath(std::filesystem::path path);

/// Throws if it cannot be loaded.
void loadAten();

void run(const Dequantize& job);
void run(const AddRows& job);
void run(const AddProduct& job);
void run(const Summarise& job);
void run(const CountBins& job);
void run(const MeasureGap& job);

} // namespace ckptscope::kernels
