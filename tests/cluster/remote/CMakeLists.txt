gpubridge_add_cluster_test(remote SOURCES answers.c losses.c random.c results.c rig.c)
target_link_libraries(test-cluster-remote PRIVATE gpubridge_chaos_graph gpubridge_sim)

gpubridge_add_test(cluster-conformance NO_CTEST SOURCES conformance.c
  LIBRARIES gpubridge_test_conformance gpubridge_test_cluster gpubridge_cluster gpubridge)

function(add_worker_conformance_run name policy)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${name}.yaml)
  file(CONFIGURE OUTPUT ${file} CONTENT "{${policy}}\n")
  gpubridge_add_test_run(cluster-conformance-${name} COMMAND test-cluster-conformance LABELS slow
    ENVIRONMENT WORKER_POLICY=${file} GPUBRIDGE_POLICY=${CMAKE_CURRENT_BINARY_DIR}/cpu.yaml)
endfunction()

add_worker_conformance_run(cpu "backends: [cpu]")
set(plugins "plugins: {path: ['${PROJECT_BINARY_DIR}/lib/gpubridge-test']}")
# Kernels go to the card, which takes no portable source. The worker's own zeroing may go anywhere.
set(rules "{id: locate, devices: [cpu]}, {id: reverse, devices: [cpu]}, {id: '*', devices: ['sim:0']}")
add_worker_conformance_run(sim
  "backends: [sim, cpu], ${plugins}, kernels: [${rules}], fallback_to_cpu: false")
