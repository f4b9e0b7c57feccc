find_package(Qt6 REQUIRED COMPONENTS Test)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
set(CKPTSCOPE_TEST_PYTHON python3 CACHE STRING "A Python with torch, safetensors and transformers")

# One level below the prefix, like the programs, so that they find the LibTorch module the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
# Test code runs once, so it is not worth optimising.
add_compile_options(-O0)

add_library(test_support STATIC support/support.cpp)
target_link_libraries(test_support PUBLIC ckptscope_core Qt6::Test)
target_compile_definitions(test_support PUBLIC
    FIXTURES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/fixtures" CLI_PATH="$<TARGET_FILE:ckptscope>")
add_dependencies(test_support ckptscope ckptscope_aten)

add_library(io_shim MODULE support/io_shim.cpp)
target_link_libraries(io_shim PRIVATE ${CMAKE_DL_LIBS})

# Makes one program of the Qt Test classes in these files, and a test of each class.
function(add_test_program program)
    add_executable(${program} ${ARGN})
    compile_by_folder(${program})
    target_sources(${program} PRIVATE support/suite_main.cpp)
    set_source_files_properties(support/suite_main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    set_target_properties(${program} PROPERTIES AUTOMOC ON)
    target_link_libraries(${program} PRIVATE test_support)
    foreach(source IN LISTS ARGN)
        cmake_path(GET source STEM suite)
        if(suite STREQUAL places_test)
            add_test(NAME ${suite} COMMAND ${CKPTSCOPE_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/places/servers.py
                $<TARGET_FILE:${program}> ${suite})
        else()
            add_test(NAME ${suite} COMMAND ${program} ${suite})
        endif()
        set_tests_properties(${suite} PROPERTIES TIMEOUT 900
            ENVIRONMENT "QT_QPA_PLATFORM=offscreen;CKPTSCOPE=$<TARGET_FILE:ckptscope>")
    endforeach()
endfunction()

# Apart from the others, because linking LibTorch slows every start.
file(GLOB arithmetic_sources CONFIGURE_DEPENDS core/kernels/*_test.cpp core/tensor/operation_test.cpp)
add_test_program(arithmetic_tests ${arithmetic_sources})
target_link_libraries(arithmetic_tests PRIVATE deps::torch_cpu deps::c10)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*_test.cpp app/cli/*_test.cpp)
list(REMOVE_ITEM core_sources ${arithmetic_sources})
add_test_program(core_tests ${core_sources})
target_compile_definitions(core_tests PRIVATE TEST_PYTHON="${CKPTSCOPE_TEST_PYTHON}")
target_link_libraries(core_tests PRIVATE ZLIB::ZLIB deps::zstd)

if(CKPTSCOPE_GUI)
    add_library(test_driver OBJECT app/gui/driver.cpp)
    target_link_libraries(test_driver PUBLIC ckptscope_gui test_support)

    file(GLOB window_sources CONFIGURE_DEPENDS app/gui/*_test.cpp)
    add_test_program(window_tests ${window_sources})
    target_compile_definitions(window_tests PRIVATE TEST_PYTHON="${CKPTSCOPE_TEST_PYTHON}")
    target_link_libraries(window_tests PRIVATE test_driver ckptscope_gui)

    add_executable(released_window_test release/released_window_test.cpp)
    set_target_properties(released_window_test PROPERTIES AUTOMOC ON)
    target_link_libraries(released_window_test PRIVATE test_driver ckptscope_gui)
    add_test(NAME released_window_test COMMAND released_window_test -platform offscreen)

    add_executable(pictures pictures/pictures.cpp)
    target_link_libraries(pictures PRIVATE test_driver ckptscope_gui)
    add_test(NAME pictures COMMAND pictures -platform offscreen ${CMAKE_CURRENT_BINARY_DIR})

    add_executable(plain_copy benchmarks/plain_copy.cpp)
    add_executable(plain_read benchmarks/plain_read.cpp)
    add_executable(window_bench benchmarks/window_bench.cpp)
    target_link_libraries(plain_copy PRIVATE Threads::Threads)
    target_link_libraries(plain_read PRIVATE Threads::Threads)
    target_link_libraries(window_bench PRIVATE ckptscope_gui Qt6::Test)
    add_custom_target(benchmarks DEPENDS io_shim plain_copy plain_read window_bench)
endif()

add_library(fuzz_targets STATIC fuzz/targets.cpp fuzz/exercise.cpp)
target_link_libraries(fuzz_targets PUBLIC ckptscope_core PRIVATE deps::re2)
target_compile_definitions(fuzz_targets PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The linker takes these copies of shared templates over core's, so at -O0 they would slow every reader down.
target_compile_options(fuzz_targets PRIVATE -O1)
add_test_program(fuzz_tests ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/sweep_test.cpp)
target_link_libraries(fuzz_tests PRIVATE fuzz_targets)
# Compiled everywhere, so that it is linted and cannot rot.
add_library(fuzz_entry OBJECT fuzz/fuzzer.cpp)
target_link_libraries(fuzz_entry PUBLIC fuzz_targets)
if(CKPTSCOPE_SANITIZE MATCHES fuzzer-no-link)
    add_executable(fuzzer)
    target_link_libraries(fuzzer PRIVATE fuzz_entry)
    target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzer ckptscope_aten)
endif()

# The example and the released client are targets here for the linter. Their tests build them against the installed package.
add_library(example OBJECT ../packaging/example/convert.cpp)
target_link_libraries(example PRIVATE ckptscope::core)
target_compile_definitions(example PRIVATE ATEN_MODULE="")
add_test(NAME install_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packaging/install_test.sh
    ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}
    -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}")
add_library(released_client OBJECT EXCLUDE_FROM_ALL release/client/client.cpp)
target_link_libraries(released_client PRIVATE ckptscope::core)
add_test(NAME released_client_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/release/client_test.sh ${PROJECT_BINARY_DIR}
    -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}")
set_tests_properties(install_test released_client_test PROPERTIES LABELS plain)

# Those in frameworks/ take their truth from the real frameworks. Those in places/ and safety/ preload the shim or limit
# the address space, which sanitizers cannot bear, and those in python/ load the core into a Python that has none.
file(GLOB python_tests CONFIGURE_DEPENDS
    frameworks/test_*.py places/test_*.py python/test_*.py release/test_*.py safety/test_*.py structure/test_*.py)
foreach(script IN LISTS python_tests)
    cmake_path(GET script STEM name)
    add_test(NAME ${name} COMMAND ${CKPTSCOPE_TEST_PYTHON} -B ${script} -v)
    set_tests_properties(${name} PROPERTIES TIMEOUT 900
        ENVIRONMENT "CKPTSCOPE=$<TARGET_FILE:ckptscope>;IO_SHIM=$<TARGET_FILE:io_shim>")
    if(script MATCHES "/(places|python|safety)/[^/]*$")
        set_tests_properties(${name} PROPERTIES LABELS plain)
    endif()
endforeach()

# Only `./dev test --all` runs these.
set_property(TEST sweep_test test_every_fault APPEND PROPERTY LABELS long)
