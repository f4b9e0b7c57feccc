# Gives the target ckptscope::core, and in ckptscope_ATEN_MODULE the path for kernels::setAtenModulePath.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(ZLIB)
find_dependency(fmt 9)
find_dependency(nlohmann_json 3.11)

include(${CMAKE_CURRENT_LIST_DIR}/FindPlainLibrary.cmake)
find_plain_library(deflate libdeflate.h)
find_plain_library(zstd zstd.h)
find_plain_library(re2 re2/re2.h)

include(${CMAKE_CURRENT_LIST_DIR}/ckptscopeTargets.cmake)
get_filename_component(ckptscope_ATEN_MODULE ${CMAKE_CURRENT_LIST_DIR}/../../ckptscope/libckptscope_aten.so ABSOLUTE)
