cmake_minimum_required(VERSION 3.25)
project(released_client LANGUAGES CXX)

find_package(ckptscope 0.1 REQUIRED)
add_executable(client client.cpp)
target_link_libraries(client PRIVATE ckptscope::core)
