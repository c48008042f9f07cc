if(NOT TARGET example-bank OR NOT GPUBRIDGE_NUMPY_PYTHON)
  return()
endif()

function(add_examples_test name tests)
  gpubridge_add_test_run(${name} COMMAND ${GPUBRIDGE_NUMPY_PYTHON} -B -m unittest -v ${tests} ${ARGN}
    ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR} EXAMPLES=$<TARGET_FILE_DIR:example-bank>)
endfunction()

add_examples_test(examples-spectrum test_spectrum.Spectrum)
add_examples_test(examples-spectrum-devices test_spectrum.Devices LABELS slow)
if(TARGET example-photo)
  add_examples_test(examples test_examples)
endif()
if(TARGET example-sensors)
  add_examples_test(examples-actors "test_actors.Bank;test_actors.Sensors")
  add_examples_test(examples-actors-devices test_actors.Devices LABELS slow)
endif()
# The cluster's own tests are what runs under the sanitizers.
if(TARGET example-branch AND NOT GPUBRIDGE_SANITIZE)
  add_examples_test(cluster-demo test_cluster_demo)
endif()
