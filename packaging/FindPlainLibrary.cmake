# Makes the target deps::NAME, for a library that Debian 12 ships without a CMake package.
function(find_plain_library name header)
    if(TARGET deps::${name})
        return()
    endif()
    find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
    find_library(${name}_LIBRARY ${name} REQUIRED)
    add_library(deps::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(deps::${name} PROPERTIES
        IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()
