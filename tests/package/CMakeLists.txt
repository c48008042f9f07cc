# A sanitized library needs its sanitizer in every program that links it, and is never installed.
if(GPUBRIDGE_SANITIZE OR NOT GPUBRIDGE_INSTALL)
  return()
endif()
enable_language(CXX)

get_property(plugins GLOBAL PROPERTY GPUBRIDGE_PLUGINS)
list(TRANSFORM plugins REPLACE "^gpubridge-" "")
list(JOIN plugins " " plugins)

# add_package_test(NAME [VARIABLE=VALUE]...) runs NAME.sh.
function(add_package_test name)
  gpubridge_add_test_run(package-${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh
    ENVIRONMENT BUILD=${PROJECT_BINARY_DIR} BUILD_TYPE=$<CONFIG> WERROR=${GPUBRIDGE_WERROR}
      VERSION=${PROJECT_VERSION} LIBDIR=${CMAKE_INSTALL_LIBDIR} "PLUGINS=${plugins}"
      WITH_CLUSTER=$<TARGET_EXISTS:gpubridge_cluster>
      CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER}
      XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache ${ARGN}
    TIMEOUT 1200)
  # They are long, and would otherwise be left for last, with the other cores idle.
  set_tests_properties(package-${name} PROPERTIES COST 100)
endfunction()

add_package_test(install)
add_package_test(subproject)

find_program(GPUBRIDGE_SHLIBDEPS dpkg-shlibdeps)
if(GPUBRIDGE_SHLIBDEPS)
  add_package_test(debian)
else()
  message(STATUS "Skipping the test of the .deb: it needs `dpkg-dev`")
endif()

if(TARGET gpubridge_python AND GPUBRIDGE_CLI)
  add_library(bare-machine MODULE bare_machine.c)
  gpubridge_target_defaults(bare-machine)
  set_target_properties(bare-machine PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} C_VISIBILITY_PRESET default)
  add_package_test(python PYTHON=${Python_EXECUTABLE} BARE_MACHINE=$<TARGET_FILE:bare-machine>)
endif()
