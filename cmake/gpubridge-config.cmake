# find_package(gpubridge) gives gpubridge::gpubridge, gpubridge::gpubridge_static, gpubridge::cpp,
# gpubridge::cpp_static, the program gpubridge::command if it was built, and the function
# gpubridge_add_kernels.
include("${CMAKE_CURRENT_LIST_DIR}/gpubridge-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/gpubridge-kernels.cmake")
