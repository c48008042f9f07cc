gpubridge_add_test_library(chaos_graph arrays.c graph.c kernels.c launches.c sequences.c verdict.c)
target_link_libraries(gpubridge_chaos_graph PUBLIC gpubridge_test_support gpubridge_test_kernels)

gpubridge_add_test(chaos SOURCES rig.c seeds.c
  LIBRARIES gpubridge_chaos_graph gpubridge_sim gpubridge)
if(GPUBRIDGE_SANITIZE STREQUAL thread) # which takes four times as long over each seed
  set_property(TEST chaos APPEND PROPERTY ENVIRONMENT CHAOS_COUNT=60)
endif()
