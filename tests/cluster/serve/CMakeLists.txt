gpubridge_add_cluster_test(serve
  SOURCES catalog.c clients.c fixture.c peer.c running.c serve.c sessions.c LIBRARIES gpubridge_sim)

# scripts/fuzz gives the target libFuzzer's main. Any other build gives it one that replays seeds.
set(sources fuzz.c fuzz_actors.c fuzz_launches.c fuzz_shards.c)
if(GPUBRIDGE_SANITIZE MATCHES fuzzer)
  gpubridge_add_cluster_test(fuzz NO_CTEST SOURCES ${sources})
  target_link_options(test-cluster-fuzz PRIVATE -fsanitize=fuzzer)
else()
  gpubridge_add_cluster_test(fuzz SOURCES ${sources} fuzz_replay.c)
endif()
