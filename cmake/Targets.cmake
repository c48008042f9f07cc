# What every target of this project has in common.

# The build tree is laid out like an installed one, so that plugins are found the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# GNU ld does not escape the spaces in a depfile, so under such a path every build would link again.
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# Language, warnings, sanitizers and the public headers.
function(gpubridge_target_defaults target)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF C_VISIBILITY_PRESET hidden
    CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wvla -Wformat-security
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
    $<$<BOOL:${GPUBRIDGE_WERROR}>:-Werror>)
  if(GPUBRIDGE_SANITIZE)
    target_compile_options(${target} PRIVATE
      -fsanitize=${GPUBRIDGE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE -fsanitize=${GPUBRIDGE_SANITIZE})
  endif()
endfunction()

# The target gpubridge-NAME, built as lib/gpubridge/gpubridge-NAME.so and installed likewise.
function(gpubridge_add_plugin name)
  add_library(gpubridge-${name} MODULE ${ARGN})
  gpubridge_target_defaults(gpubridge-${name})
  set_target_properties(gpubridge-${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpubridge)
  target_link_options(gpubridge-${name} PRIVATE LINKER:--exclude-libs,ALL)
  set_property(GLOBAL APPEND PROPERTY GPUBRIDGE_PLUGINS gpubridge-${name})
  if(NOT PROJECT_IS_TOP_LEVEL) # the parent may build only what it links to
    add_dependencies(gpubridge gpubridge-${name})
    add_dependencies(gpubridge_static gpubridge-${name})
  endif()
endfunction()

# Compiles FILE into TARGET as `const char SYMBOL[]`, followed by a 0, and `const size_t SYMBOL_bytes`.
# Call it in the directory that defines TARGET.
function(gpubridge_embed target symbol file)
  cmake_path(ABSOLUTE_PATH file)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded/${target}/${symbol}.c)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${output} -DSYMBOL=${symbol} -P ${script}
    DEPENDS ${file} ${script} COMMENT "Embedding ${symbol}" VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
