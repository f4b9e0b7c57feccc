find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
if(CKPTSCOPE_FMT_HEADERS) # for a portable build, since Debian has no static fmt
    add_library(fmt::fmt INTERFACE IMPORTED GLOBAL)
    find_path(fmt_INCLUDE_DIR fmt/format.h REQUIRED)
    set_target_properties(fmt::fmt PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES ${fmt_INCLUDE_DIR} INTERFACE_COMPILE_DEFINITIONS FMT_HEADER_ONLY)
else()
    find_package(fmt 9 REQUIRED)
endif()
find_package(nlohmann_json 3.11 REQUIRED)

include(${PROJECT_SOURCE_DIR}/packaging/FindPlainLibrary.cmake)
find_plain_library(deflate libdeflate.h)
find_plain_library(zstd zstd.h)
find_plain_library(re2 re2/re2.h)
# These two are headers alone, so clients of the library need neither.
find_path(rapidjson_INCLUDE_DIR rapidjson/reader.h REQUIRED)
find_path(utfcpp_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
# Its headers alone: the library is loaded when a place first needs it.
find_path(curl_INCLUDE_DIR curl/curl.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
list(FILTER sources EXCLUDE REGEX "/aten_module\\.cpp$")
# What runs for every key or value is fully optimised, and the rest lightly.
file(GLOB_RECURSE reasoning_sources compat/*.cpp model/*.cpp suggest/*.cpp translate/*.cpp verify/*.cpp)
list(REMOVE_ITEM sources ${reasoning_sources})
add_library(ckptscope_reasoning OBJECT ${reasoning_sources})
optimise_lightly(ckptscope_reasoning)
add_library(ckptscope_core STATIC ${sources} $<TARGET_OBJECTS:ckptscope_reasoning>)
add_library(ckptscope::core ALIAS ckptscope_core)
set_target_properties(ckptscope_core PROPERTIES EXPORT_NAME core)
foreach(target ckptscope_core ckptscope_reasoning)
    compile_by_folder(${target})
    target_compile_features(${target} PUBLIC cxx_std_20)
    target_include_directories(${target}
        PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/ckptscope>
        PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
    target_include_directories(${target} SYSTEM PRIVATE ${curl_INCLUDE_DIR}
        ${rapidjson_INCLUDE_DIR} ${utfcpp_INCLUDE_DIR})
    target_compile_definitions(${target} PUBLIC CKPTSCOPE_VERSION="${PROJECT_VERSION}")
    target_link_libraries(${target}
        PUBLIC fmt::fmt nlohmann_json::nlohmann_json
        PRIVATE Threads::Threads ZLIB::ZLIB deps::deflate deps::zstd deps::re2 ${CMAKE_DL_LIBS})
endforeach()

# As string literals, so that the programs need no files beside them.
foreach(resource lexicon.json python/describe_model.py python/live_model.txt
        python/activations.py python/make_inputs.py python/run_model.py python/weight_usage.py)
    set(path ${PROJECT_SOURCE_DIR}/resources/${resource})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    cmake_path(GET resource FILENAME name)
    file(CONFIGURE OUTPUT embedded/${name} CONTENT "R\"embedded(@text@)embedded\"" @ONLY)
endforeach()
set_source_files_properties(kernels/casts.cpp kernels/decoding.cpp kernels/ggml.cpp kernels/scans.cpp kernels/sums.cpp
    tensor/strided_copy.cpp values/numbers.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(kernels/products.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")

if(NOT CKPTSCOPE_ATEN)
    return()
endif()
# Not find_package(Torch): that wants Protobuf and links all of LibTorch, where ATen is enough.
find_plain_library(c10 c10/util/Half.h)
find_plain_library(torch_cpu ATen/core/Tensor.h)
# Loaded on first use, because linking LibTorch would slow every start.
add_library(ckptscope_aten MODULE kernels/aten_module.cpp)
target_include_directories(ckptscope_aten PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ckptscope_aten PRIVATE deps::torch_cpu deps::c10)
set_target_properties(ckptscope_aten PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ckptscope)
add_dependencies(programs ckptscope_aten)
