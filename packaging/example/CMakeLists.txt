cmake_minimum_required(VERSION 3.25)
project(convert LANGUAGES CXX)

find_package(ckptscope 0.1 REQUIRED)
add_executable(convert convert.cpp)
target_link_libraries(convert PRIVATE ckptscope::core)
target_compile_definitions(convert PRIVATE ATEN_MODULE="${ckptscope_ATEN_MODULE}")
