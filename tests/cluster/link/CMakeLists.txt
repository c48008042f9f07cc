gpubridge_add_cluster_test(workers SOURCES workers.c)
gpubridge_add_cluster_test(guest SOURCES guest.c)
gpubridge_add_cluster_test(silence SOURCES silence.c)
gpubridge_add_cluster_test(scale NO_CTEST SOURCES scale.c) # the figures in docs/cluster-setup.md

if(TARGET gpubridge_cli AND GPUBRIDGE_NUMPY_PYTHON)
  set(names "")
  if(NOT GPUBRIDGE_SANITIZE)
    set(names logins serve)
  elseif(GPUBRIDGE_SANITIZE MATCHES address) # the other has nothing of the library's that is new
    set(names logins)
  endif()
  foreach(name IN LISTS names)
    gpubridge_add_test_run(cluster-cli-${name}
      COMMAND ${GPUBRIDGE_NUMPY_PYTHON} -B -m unittest -v test_${name}
      ENVIRONMENT
        PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/cli
        GPUBRIDGE_PROGRAM=$<TARGET_FILE:gpubridge_cli>
        GPUBRIDGE_PROGRAM_WITH_EXTRAS=)
  endforeach()
endif()
