# Only the driver's headers are used: the driver and NVRTC are loaded at run time.
if(GPUBRIDGE_WHEEL) # in the package that pyproject.toml asks for
  find_path(GPUBRIDGE_CUDA_INCLUDE_DIR cudaTypedefs.h PATHS ${CMAKE_PREFIX_PATH}
    PATH_SUFFIXES nvidia/cuda_runtime/include NO_DEFAULT_PATH)
endif()
if(GPUBRIDGE_CUDA_INCLUDE_DIR)
  set(CUDAToolkit_INCLUDE_DIRS ${GPUBRIDGE_CUDA_INCLUDE_DIR})
else()
  find_package(CUDAToolkit 12 QUIET)
  mark_as_advanced(CUDAToolkit_NVCC_EXECUTABLE CUDAToolkit_SENTINEL_FILE) # left by a failed search
  if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::nvrtc)
    message(STATUS "Skipping the CUDA plugin: no CUDA toolkit, 12 or later, with NVRTC was found")
    return()
  endif()
endif()

gpubridge_add_plugin(cuda command.c compile.c driver.c graph.c interop.c kernel.c loss.c
  memory.c nvrtc_library.c plugin.c queue.c signals.c)
target_link_libraries(gpubridge-cuda PRIVATE Threads::Threads)
target_include_directories(gpubridge-cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
gpubridge_embed(gpubridge-cuda gbi_cuda_prelude prelude.cuh)
