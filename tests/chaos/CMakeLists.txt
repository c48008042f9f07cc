gpubridge_add_test_library(chaos_graph arrays.c graph.c kernels.c launches.c sequences.c verdict.c)
target_link_libraries(gpubridge_chaos_graph PUBLIC gpubridge_test_support gpubridge_test_kernels)

gpubridge_add_test(chaos SOURCES rig.c seeds.c
  LIBRARIES gpubridge_chaos_graph gpubridge_sim gpubridge)
# A sanitizer takes longer over each seed, so it gets fewer, and ones that no other build runs.
if(GPUBRIDGE_SANITIZE STREQUAL thread)
  set_property(TEST chaos APPEND PROPERTY ENVIRONMENT CHAOS_FIRST=300 CHAOS_COUNT=40)
elseif(GPUBRIDGE_SANITIZE)
  set_property(TEST chaos APPEND PROPERTY ENVIRONMENT CHAOS_FIRST=200 CHAOS_COUNT=100)
endif()
