find_package(CLI11 2.1 REQUIRED)

# The Python module takes its options, and words its errors, as the command line does.
file(GLOB shared_sources plan_inputs.* remedies.*)
add_library(ckptscope_inputs OBJECT ${shared_sources})
target_link_libraries(ckptscope_inputs PUBLIC ckptscope_core)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
list(REMOVE_ITEM sources ${shared_sources})
add_executable(ckptscope ${sources})
foreach(target ckptscope ckptscope_inputs)
    compile_by_folder(${target})
    optimise_lightly(${target})
endforeach()
target_compile_definitions(ckptscope PRIVATE CKPTSCOPE_ATEN=$<BOOL:${CKPTSCOPE_ATEN}>)
target_link_libraries(ckptscope PRIVATE ckptscope_inputs CLI11::CLI11)
add_dependencies(programs ckptscope)
