# These start nats-server themselves, from the PATH.
if(NOT TARGET gpubridge_cluster)
  return()
endif()

gpubridge_add_test_library(test_cluster support/server.c)
target_link_libraries(gpubridge_test_cluster PUBLIC gpubridge_test_support)

# gpubridge_add_cluster_test(NAME SOURCES ...) is gpubridge_add_test for test-cluster-NAME, which
# can reach the parts of the library.
function(gpubridge_add_cluster_test name)
  gpubridge_add_test(cluster-${name} ${ARGN})
  target_link_libraries(test-cluster-${name} PRIVATE
    gpubridge_cluster_objects gpubridge_test_cluster gpubridge)
endfunction()

add_subdirectory(link)
add_subdirectory(send)
add_subdirectory(host)
add_subdirectory(shard)
add_subdirectory(serve)
add_subdirectory(remote)
