# Examples are here to be checked against the library, whose own tests run under the sanitizers.
if(GPUBRIDGE_SANITIZE OR NOT TARGET gpubridge_cli OR NOT GPUBRIDGE_NUMPY_PYTHON)
  return()
endif()
enable_language(CXX)

set(python ${GPUBRIDGE_NUMPY_PYTHON})
if(TARGET gpubridge_python AND Python_EXECUTABLE)
  set(python ${Python_EXECUTABLE})
endif()

# Outside tests/, so that clang-tidy leaves the pages' own style alone.
set(blocks ${PROJECT_BINARY_DIR}/blocks)
file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT extracted BYPRODUCTS ${blocks}/stamp
  COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/extract.py ${blocks}
  COMMAND ${CMAKE_COMMAND} -E touch extracted
  DEPENDS extract.py pages.py ${PROJECT_SOURCE_DIR}/README.md ${pages}
  COMMENT "Extracting the documentation's examples" VERBATIM)
add_custom_target(docs-blocks DEPENDS extracted)
add_custom_target(docs-tests)
add_dependencies(docs-tests gpubridge_cli)

gpubridge_add_test_library(docs_fixture fixture.c)
target_compile_definitions(gpubridge_docs_fixture PRIVATE BLOCKS="${blocks}")
target_include_directories(gpubridge_docs_fixture INTERFACE ${blocks})
target_link_libraries(gpubridge_docs_fixture PUBLIC gpubridge_sim_machine)

file(GLOB companions CONFIGURE_DEPENDS fragments/*.c fragments/*.cpp)
if(NOT TARGET gpubridge_cluster)
  list(FILTER companions EXCLUDE REGEX /cluster.c$)
endif()
foreach(companion IN LISTS companions)
  cmake_path(GET companion STEM name)
  gpubridge_add_test(docs-${name} NO_CTEST SOURCES ${companion}
    LIBRARIES gpubridge_docs_fixture gpubridge)
  # Where a page is skipped, only the fixture calls the library, and the linker reads that later.
  target_link_options(test-docs-${name} PRIVATE LINKER:--no-as-needed)
  set_source_files_properties(${companion} PROPERTIES OBJECT_DEPENDS ${blocks}/stamp)
  # A page's callback has parameters that it does not need, and its variables hide the fixture's.
  target_compile_options(test-docs-${name} PRIVATE -O0 -Wno-unused-parameter -Wno-shadow)
  target_include_directories(test-docs-${name} PRIVATE ${PROJECT_SOURCE_DIR}/bindings/cpp/include)
  set_target_properties(test-docs-${name} PROPERTIES CXX_EXTENSIONS OFF)
  add_dependencies(test-docs-${name} docs-blocks)
  add_dependencies(docs-tests test-docs-${name})
  gpubridge_add_test_run(docs-${name} COMMAND test-docs-${name}
    ENVIRONMENT GPUBRIDGE_POLICY=${CMAKE_CURRENT_SOURCE_DIR}/cpu.yaml
                LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda/double/lib)
endforeach()
if(TARGET gpubridge_cluster)
  target_link_libraries(test-docs-cluster PRIVATE gpubridge_cluster gpubridge_test_cluster)
endif()
if(TARGET cuda-double)
  target_link_libraries(test-docs-interop PRIVATE cuda-double)
  target_compile_definitions(test-docs-interop PRIVATE WITH_CUDA)
  add_dependencies(test-docs-interop gpubridge-cuda nvrtc-double)
endif()
if(TARGET cublas-double)
  target_link_libraries(test-docs-native PRIVATE cublas-double)
  target_compile_definitions(test-docs-native PRIVATE WITH_CUBLAS)
endif()

set(check ${CMAKE_CURRENT_BINARY_DIR}/check)
file(GENERATE OUTPUT ${check} CONTENT
"#!/bin/sh
export BUILD='${PROJECT_BINARY_DIR}' CC='${CMAKE_C_COMPILER}' CXX='${CMAKE_CXX_COMPILER}'
export WITH_PYTHON=$<TARGET_EXISTS:gpubridge_python>
export PYTHONPYCACHEPREFIX='${GPUBRIDGE_DRIVER_CACHE}/python' PYTHONDONTWRITEBYTECODE=
exec '${python}' '${CMAKE_CURRENT_SOURCE_DIR}/check.py' \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
# This one mostly waits for its servers' elections, which other tests need not wait behind.
set(setup ${PROJECT_SOURCE_DIR}/docs/cluster-setup.md)
list(REMOVE_ITEM pages ${setup})
gpubridge_add_test_run(docs-pages COMMAND ${check} ${PROJECT_SOURCE_DIR}/README.md ${pages})
gpubridge_add_test_run(docs-cluster-setup COMMAND ${check} ${setup})
