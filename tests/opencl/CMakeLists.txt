if(NOT TARGET gpubridge-opencl)
  message(STATUS "Skipping the OpenCL tests: the plugin is not built")
  return()
endif()

gpubridge_add_test(opencl NO_CTEST
  SOURCES discovery.c faults.c main.c source.c spy.c views.c
          ../backend/host.c ../backend/kernels.c ../backend/rig.c
  LIBRARIES gpubridge_test_support gpubridge_test_kernels gpubridge_base gpubridge_device_host
            gpubridge_opencl_headers)
gpubridge_embed(test-opencl awkward_source awkward.cl)
add_dependencies(test-opencl gpubridge-opencl)

set(plugin $<TARGET_FILE:gpubridge-opencl>)
set(programs ${PROJECT_BINARY_DIR}/bin)
set(environment
  "LSAN_OPTIONS=suppressions='${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp':print_suppressions=0")

gpubridge_add_test_run(opencl-plugin COMMAND test-opencl ${plugin}
  LABELS opencl ENVIRONMENT ${environment})
gpubridge_add_test_run(opencl-backend COMMAND ${programs}/test-backend ${plugin}
  LABELS opencl ENVIRONMENT ${environment})
gpubridge_add_test_run(opencl-revival COMMAND ${programs}/test-device-revival ${plugin}
  LABELS opencl slow ENVIRONMENT ${environment})

gpubridge_add_test(opencl-restart NO_CTEST
  SOURCES restart.c ../backend/host.c ../backend/kernels.c ../backend/rig.c
  LIBRARIES gpubridge_test_support gpubridge_test_kernels gpubridge_base gpubridge_device_host)
set(kept ${CMAKE_CURRENT_BINARY_DIR}/kept.bin)
gpubridge_add_test_run(opencl-restart-keep COMMAND test-opencl-restart ${plugin} keep ${kept}
  LABELS opencl slow ENVIRONMENT ${environment})
# Without its own cache, PoCL has only the binary to go by.
gpubridge_add_test_run(opencl-restart-reuse COMMAND test-opencl-restart ${plugin} reuse ${kept}
  LABELS opencl slow ENVIRONMENT ${environment} POCL_KERNEL_CACHE=0)
set_tests_properties(opencl-restart-keep PROPERTIES FIXTURES_SETUP opencl-binary)
set_tests_properties(opencl-restart-reuse PROPERTIES FIXTURES_REQUIRED opencl-binary)

# PoCL would compile each kernel again for each local size, which is most of this suite's time.
list(APPEND environment POCL_WORK_GROUP_SPECIALIZATION=0)
gpubridge_add_test_run(opencl-interop COMMAND ${programs}/test-interop opencl:0
  LABELS opencl ENVIRONMENT ${environment})
# Sanitizers get only the staged run, whose path is the one that a card takes.
gpubridge_add_test_run(opencl-conformance COMMAND ${programs}/test-conformance opencl
  LABELS opencl slow ENVIRONMENT ${environment})
gpubridge_add_test_run(opencl-conformance-staged COMMAND ${programs}/test-conformance opencl
  LABELS opencl ENVIRONMENT ${environment} GPUBRIDGE_POLICY=${CMAKE_CURRENT_SOURCE_DIR}/staging.yaml)
gpubridge_add_test_run(opencl-conformance-sliced COMMAND ${programs}/test-conformance opencl
  LABELS opencl slow ENVIRONMENT ${environment} GPUBRIDGE_POLICY=${CMAKE_CURRENT_SOURCE_DIR}/sliced.yaml)
# The later runs find the first one's kernels in PoCL's cache.
set_tests_properties(opencl-conformance-staged opencl-conformance-sliced
  PROPERTIES DEPENDS opencl-conformance)
