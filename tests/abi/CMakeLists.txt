# The public interface against its baseline, and against its reference. Sanitizers add nothing here.
if(GPUBRIDGE_SANITIZE OR NOT GPUBRIDGE_NUMPY_PYTHON)
  return()
endif()

set(python ${GPUBRIDGE_NUMPY_PYTHON} -B)
set(environment CC=${CMAKE_C_COMPILER} PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}
  GPUBRIDGE_LIBRARY=$<TARGET_FILE:gpubridge>)

# The baseline has the layouts of a 64-bit machine.
if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(script ${PROJECT_SOURCE_DIR}/scripts/abi.py)
  gpubridge_add_test_run(abi ENVIRONMENT ${environment}
    COMMAND ${python} ${script} check --library $<TARGET_FILE:gpubridge>)
  gpubridge_add_test_run(abi-recorded ENVIRONMENT ${environment} COMMAND ${python} ${script} recorded)
  gpubridge_add_test_run(abi-mutations ENVIRONMENT ${environment}
    COMMAND ${python} -m unittest -v test_mutations)
endif()

gpubridge_add_test_run(reference ENVIRONMENT ${environment}
  COMMAND ${python} -m unittest -v test_reference)
