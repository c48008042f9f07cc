# The package `gpubridge`, importable from python/ in the build tree.

add_library(gpubridge_python MODULE
  src/actor.c
  src/actor_type.c
  src/arguments.c
  src/bell.c
  src/buffer.c
  src/capture.c
  src/catalog.c
  src/cluster.c
  src/cluster_actors.c
  src/cluster_kind.c
  src/cluster_library.c
  src/cluster_opening.c
  src/cluster_results.c
  src/cluster_worker.c
  src/convert.c
  src/device.c
  src/dlpack.c
  src/errors.c
  src/event.c
  src/explain.c
  src/kernel.c
  src/launch.c
  src/layout.c
  src/loan.c
  src/mapping.c
  src/metrics.c
  src/module.c
  src/notices.c
  src/object.c
  src/options.c
  src/pipeline.c
  src/policy.c
  src/record.c
  src/ring.c
  src/ring_call.c
  src/ring_create.c
  src/ring_kind.c
  src/runtime.c
  src/sender.c
  src/sequence.c
  src/service.c
  src/tenant.c
  src/threads.c
  src/trace.c
  src/transfer.c
  src/wait.c
  src/work.c
)
gpubridge_target_defaults(gpubridge_python)
target_compile_definitions(gpubridge_python PRIVATE Py_LIMITED_API=0x030B0000)
# A type's slots hold functions as `void *`, which ISO C leaves to POSIX.
target_compile_options(gpubridge_python PRIVATE -Wno-pedantic)
# A tiny launch is mostly calls into the interpreter and the library.
target_compile_options(gpubridge_python PRIVATE -fno-plt)
target_link_libraries(gpubridge_python PRIVATE gpubridge Python::Module Threads::Threads m
  ${CMAKE_DL_LIBS})
if(TARGET gpubridge_cluster)
  add_dependencies(gpubridge_python gpubridge_cluster) # which `import gpubridge.cluster` opens
endif()

set(package_dir ${PROJECT_BINARY_DIR}/python/gpubridge)
set_target_properties(gpubridge_python PROPERTIES
  PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package_dir})

file(GLOB package_files CONFIGURE_DEPENDS gpubridge/*.py gpubridge/*.pyi gpubridge/py.typed)
file(MAKE_DIRECTORY ${package_dir})
foreach(file IN LISTS package_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package_dir}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package_dir}/bin SYMBOLIC) # for __main__.py
