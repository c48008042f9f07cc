gpubridge_add_test_library(test_conformance buffers.c events.c failures.c launches.c plans.c
  portable.c process.c refusals.c sequences.c suite.c tenants.c traces.c)
target_link_libraries(gpubridge_test_conformance PUBLIC gpubridge_test_runtime)
gpubridge_embed(gpubridge_test_conformance conformance_portable_source portable.cl)
gpubridge_embed(gpubridge_test_conformance conformance_tally_source tally.cl)

# Each GPU backend's own folder registers the runs of this program on its devices. A cluster's
# workers have a program of their own, in cluster/remote.
gpubridge_add_test(conformance NO_CTEST SOURCES main.c
  LIBRARIES gpubridge_test_conformance gpubridge)

# A fourth argument is a pattern of the tests to run.
function(add_conformance_run name selector policy)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${name}.yaml)
  file(CONFIGURE OUTPUT ${file} CONTENT "{${policy}}\n")
  gpubridge_add_test_run(conformance-${name}
    COMMAND test-conformance ${selector} ${ARGN} ENVIRONMENT GPUBRIDGE_POLICY=${file})
endfunction()

add_conformance_run(cpu cpu "backends: [cpu]")
add_conformance_run(cpu-one-thread cpu "backends: [cpu], cpu: {threads: 1}")
# Only the built-ins have vector paths.
foreach(vector IN ITEMS avx512 avx2 portable)
  add_conformance_run(cpu-${vector} cpu "backends: [cpu], cpu: {vector: ${vector}}" "*built_in*")
endforeach()

set(sim "backends: [sim, cpu], plugins: {path: ['${PROJECT_BINARY_DIR}/lib/gpubridge-test']}")
add_conformance_run(sim sim:0 "${sim}")
add_conformance_run(sim-staged sim:1 "${sim}")
add_conformance_run(sim-integrated sim:2 "${sim}")
add_conformance_run(sim-forced-staging sim:2 "${sim}, memory: {force_staging: true}")

# The same promises, with every launch taking turns and cut as finely as can be.
set(sliced "sharing: {preempt: always, slice: 10us}")
add_conformance_run(cpu-sliced cpu "backends: [cpu], ${sliced}")
add_conformance_run(sim-sliced sim:0 "${sim}, ${sliced}")
