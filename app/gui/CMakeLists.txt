# A library, so that the tests drive the real window.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(ckptscope_gui OBJECT ${sources} ${PROJECT_SOURCE_DIR}/resources/resources.qrc)
compile_by_folder(ckptscope_gui)
optimise_lightly(ckptscope_gui)
set_target_properties(ckptscope_gui PROPERTIES AUTOMOC ON AUTORCC ON)
target_link_libraries(ckptscope_gui PUBLIC ckptscope_core Qt6::Widgets Qt6::Svg)

add_executable(ckptscope-gui main.cpp)
optimise_lightly(ckptscope-gui)
target_link_libraries(ckptscope-gui PRIVATE ckptscope_gui)
add_dependencies(programs ckptscope-gui)
