if(NOT TARGET gpubridge_python OR GPUBRIDGE_SANITIZE MATCHES thread)
  return()
endif()

# Without bytecode there, each interpreter that a test starts would compile all that it imports.
set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTHONDONTWRITEBYTECODE=
  PYTHONPYCACHEPREFIX=${GPUBRIDGE_DRIVER_CACHE}/python)
if(GPUBRIDGE_SANITIZE MATCHES address)
  # The sanitizer must be loaded first, and needs the C++ library by then for drivers that throw.
  # The interpreter frees little as it exits.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
    OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
  # It also allocates so often that keeping deep stacks would be most of the time.
  list(APPEND environment LD_PRELOAD=${asan}:libstdc++.so.6
    LSAN_OPTIONS=detect_leaks=0:malloc_context_size=2 PYTHONMALLOC=malloc)
  # Its examples and benchmarks spend their time in NumPy, and in starting interpreters.
  set(left_out --ignore=${CMAKE_CURRENT_SOURCE_DIR}/test_programs.py)
  # gcc 12's sanitizer takes no care of its own locks at a fork, so a child can find one held.
  list(APPEND left_out -k "not fork")
endif()

gpubridge_add_test_run(python ENVIRONMENT ${environment}
  COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${left_out}
          ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python PROPERTIES COST 50)

if(TARGET cuda-double)
  gpubridge_add_test_run(python-cuda LABELS cuda
    ENVIRONMENT ${environment} LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda-double>
    COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider
            ${CMAKE_CURRENT_SOURCE_DIR}/on_cuda.py)
endif()
