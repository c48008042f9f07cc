# Each GPU backend's own folder registers the run of this program on its devices. It opens their
# libraries at run time, so that the same program serves on a real card.
gpubridge_add_test(interop NO_CTEST SOURCES handles.c main.c
  LIBRARIES gpubridge_test_runtime gpubridge)
gpubridge_add_test_run(interop-cpu COMMAND test-interop cpu)

function(add_interop_backend name)
  target_sources(test-interop PRIVATE ${ARGN})
  string(TOUPPER HAS_${name} definition)
  set_property(SOURCE main.c APPEND PROPERTY COMPILE_DEFINITIONS ${definition})
  add_dependencies(test-interop gpubridge-${name})
endfunction()

if(TARGET gpubridge-cuda)
  find_package(CUDAToolkit REQUIRED QUIET)
  add_interop_backend(cuda cuda_host.c cuda_faults.c cuda_wraps.c)
  target_include_directories(test-interop SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  add_dependencies(test-interop cuda-double nvrtc-double)
endif()
if(TARGET gpubridge-opencl)
  add_interop_backend(opencl opencl.c)
  target_link_libraries(test-interop PRIVATE gpubridge_opencl_headers)
endif()
if(TARGET gpubridge-vulkan)
  add_interop_backend(vulkan vulkan.c)
  target_include_directories(test-interop SYSTEM PRIVATE ${GPUBRIDGE_VULKAN_INCLUDE_DIR})
endif()
