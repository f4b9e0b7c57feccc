find_package(Qt6 REQUIRED COMPONENTS Test)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
set(CKPTSCOPE_TEST_PYTHON python3 CACHE STRING "A Python with torch, safetensors and transformers")

# Test code runs once, so it is not worth optimising.
add_compile_options(-O0)

add_library(test_support STATIC support/support.cpp)
target_link_libraries(test_support PUBLIC ckptscope_core Qt6::Test)
target_compile_definitions(test_support PUBLIC
    FIXTURES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/fixtures" CLI_PATH="$<TARGET_FILE:ckptscope>")
add_dependencies(test_support ckptscope ckptscope_aten)

add_library(test_driver OBJECT app/gui/driver.cpp)
target_link_libraries(test_driver PUBLIC ckptscope_gui test_support)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
foreach(source IN LISTS test_sources)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES AUTOMOC ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    target_link_libraries(${name} PRIVATE test_support)
    if(source MATCHES "/app/gui/[^/]*$")
        target_link_libraries(${name} PRIVATE test_driver ckptscope_gui)
    endif()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT QT_QPA_PLATFORM=offscreen TIMEOUT 120)
endforeach()

add_executable(pictures pictures/pictures.cpp)
set_target_properties(pictures PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(pictures PRIVATE test_driver ckptscope_gui)
add_test(NAME pictures COMMAND pictures -platform offscreen ${CMAKE_CURRENT_BINARY_DIR})

add_library(io_shim MODULE support/io_shim.cpp)
target_link_libraries(io_shim PRIVATE ${CMAKE_DL_LIBS})

add_executable(plain_copy benchmarks/plain_copy.cpp)
add_executable(window_bench benchmarks/window_bench.cpp)
set_target_properties(plain_copy window_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(plain_copy PRIVATE Threads::Threads)
target_link_libraries(window_bench PRIVATE ckptscope_gui Qt6::Test)
add_custom_target(benchmarks DEPENDS io_shim plain_copy window_bench)

target_compile_definitions(survey_test PRIVATE TEST_PYTHON="${CKPTSCOPE_TEST_PYTHON}")
target_link_libraries(io_test PRIVATE ZLIB::ZLIB deps::zstd)
foreach(name casts_test operation_test)
    target_link_libraries(${name} PRIVATE deps::torch_cpu deps::c10)
endforeach()

# These take their truth from the real frameworks.
file(GLOB python_tests CONFIGURE_DEPENDS frameworks/test_*.py)
foreach(script IN LISTS python_tests)
    cmake_path(GET script STEM name)
    add_test(NAME ${name} COMMAND ${CKPTSCOPE_TEST_PYTHON} -B ${script} -v)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT CKPTSCOPE=$<TARGET_FILE:ckptscope> TIMEOUT 600)
endforeach()
