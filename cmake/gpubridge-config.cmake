# find_package(gpubridge) gives gpubridge::gpubridge, gpubridge::gpubridge_static, gpubridge::cpp,
# gpubridge::cpp_static and the function gpubridge_add_kernels. Where they are installed it also
# gives the program gpubridge::command, and gpubridge::cluster, which `COMPONENTS cluster` demands.
include("${CMAKE_CURRENT_LIST_DIR}/gpubridge-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/gpubridge-kernels.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/gpubridge-cluster.cmake" OPTIONAL)

set(gpubridge_cluster_FOUND FALSE)
if(TARGET gpubridge::cluster)
  set(gpubridge_cluster_FOUND TRUE)
elseif(gpubridge_FIND_REQUIRED_cluster)
  set(gpubridge_FOUND FALSE)
  set(gpubridge_NOT_FOUND_MESSAGE "Its cluster library is missing: install gpubridge-cluster, \
or build it with libnats-dev and libssl-dev.")
endif()
