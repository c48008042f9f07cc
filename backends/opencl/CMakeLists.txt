# Only the headers are needed: the plugin opens the ICD loader when it starts.
find_path(OpenCL_INCLUDE_DIR CL/cl_ext.h DOC "The folder that holds CL/cl.h")
if(NOT OpenCL_INCLUDE_DIR)
  message(STATUS "Skipping the OpenCL plugin: CL/cl.h was not found (Debian: ocl-icd-opencl-dev)")
  return()
endif()

add_library(gpubridge_opencl_headers INTERFACE)
target_include_directories(gpubridge_opencl_headers SYSTEM INTERFACE ${OpenCL_INCLUDE_DIR})
target_compile_definitions(gpubridge_opencl_headers INTERFACE
  CL_TARGET_OPENCL_VERSION=300 CL_USE_DEPRECATED_OPENCL_1_2_APIS)

gpubridge_add_plugin(opencl api.c compile.c device.c discover.c kernel.c memory.c params.c plugin.c
  queue.c shift.c signals.c text.c)
gpubridge_embed(gpubridge-opencl gbi_cl_prelude prelude.cl)
gpubridge_embed(gpubridge-opencl gbi_cl_probe probe.cl)
target_link_libraries(gpubridge-opencl PRIVATE gpubridge_opencl_headers ${CMAKE_DL_LIBS})
