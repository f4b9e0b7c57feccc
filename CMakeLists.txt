cmake_minimum_required(VERSION 3.25)
project(ckptscope VERSION 0.1.0 LANGUAGES CXX)

option(CKPTSCOPE_GUI "Build the window, which needs Qt" ON)
option(CKPTSCOPE_TESTS "Build the tests, which need Qt" ${CKPTSCOPE_GUI})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# A library that is linked but unused would still be loaded at every start.
add_link_options(LINKER:--as-needed)

add_custom_target(programs COMMENT "The programs, without the tests")

add_subdirectory(core)
add_subdirectory(app/cli)
if(CKPTSCOPE_GUI)
    find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets Svg)
    add_subdirectory(app/gui)
endif()
if(CKPTSCOPE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
