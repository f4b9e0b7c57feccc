find_package(CLI11 2.1 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_executable(ckptscope ${sources})
compile_by_folder(ckptscope)
optimise_lightly(ckptscope)
target_link_libraries(ckptscope PRIVATE ckptscope_core CLI11::CLI11)
add_dependencies(programs ckptscope)
