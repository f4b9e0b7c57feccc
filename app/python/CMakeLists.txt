# A plain C library that the package opens with ctypes. It uses nothing of Python, so one wheel serves every version.
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp native/*.h)
add_library(ckptscope_python MODULE ${sources})
compile_by_folder(ckptscope_python)
target_link_libraries(ckptscope_python PRIVATE ckptscope_inputs)
# Nothing but its own functions, or its copies of fmt and the C++ library could meet PyTorch's.
target_link_options(ckptscope_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
set(package ${PROJECT_BINARY_DIR}/python/ckptscope)
set_target_properties(ckptscope_python PROPERTIES OUTPUT_NAME core PREFIX lib LIBRARY_OUTPUT_DIRECTORY ${package})
add_dependencies(programs ckptscope_python)

# With build/python on its path, Python imports the package from the build tree.
file(GLOB modules CONFIGURE_DEPENDS ckptscope/*.py ckptscope/py.typed)
file(GLOB scripts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/python/*.py)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/resources/python ${package}/scripts SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)

set(wheel COMPONENT wheel EXCLUDE_FROM_ALL)
install(FILES ${modules} DESTINATION ckptscope ${wheel})
install(FILES ${scripts} DESTINATION ckptscope/scripts ${wheel})
install(TARGETS ckptscope_python DESTINATION ckptscope ${wheel})
install(TARGETS ckptscope DESTINATION ckptscope/bin ${wheel})
