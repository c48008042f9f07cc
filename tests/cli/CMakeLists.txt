if(NOT TARGET gpubridge_cli)
  return()
endif()

# These tests are in Python so that NumPy itself writes the command's inputs and reads its outputs.
if(NOT GPUBRIDGE_NUMPY_PYTHON)
  foreach(python IN ITEMS python3 /usr/bin/python3)
    execute_process(COMMAND ${python} -c "import numpy, sys; print(sys.executable, end='')"
      OUTPUT_VARIABLE found RESULT_VARIABLE result ERROR_QUIET)
    if(result EQUAL 0)
      set(GPUBRIDGE_NUMPY_PYTHON ${found} CACHE FILEPATH "A Python that has NumPy" FORCE)
      break()
    endif()
  endforeach()
endif()
if(NOT GPUBRIDGE_NUMPY_PYTHON)
  message(STATUS "Skipping the command's tests: install the package `python3-numpy`")
  return()
endif()

add_executable(test-cli-extras extras.c scripted_tuning.c)
gpubridge_target_defaults(test-cli-extras)
target_include_directories(test-cli-extras PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test-cli-extras PRIVATE gpubridge_cli_objects gpubridge_sim gpubridge)
target_link_options(test-cli-extras PRIVATE LINKER:--wrap=gb_runtime_create,--wrap=gb_device_tune)

set(plugins "")
foreach(backend IN ITEMS cuda vulkan)
  if(TARGET gpubridge-${backend})
    string(APPEND plugins ${backend},)
  endif()
endforeach()

set(hide_nvrtc "")
if(TARGET hide-nvrtc)
  set(hide_nvrtc $<TARGET_FILE:hide-nvrtc>)
endif()

set(names builtins chart commands compile complete file keep run trace tune)
if(NOT GPUBRIDGE_SANITIZE)
  list(APPEND names manual shells)
endif()
if(TARGET gpubridge-vulkan)
  list(APPEND names tune_driver)
endif()
foreach(name IN LISTS names)
  gpubridge_add_test_run(cli-${name}
    COMMAND ${GPUBRIDGE_NUMPY_PYTHON} -B -m unittest -v test_${name}
    ENVIRONMENT
      PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}
      GPUBRIDGE_PROGRAM=$<TARGET_FILE:gpubridge_cli>
      GPUBRIDGE_PROGRAM_WITH_EXTRAS=$<TARGET_FILE:test-cli-extras>
      GPUBRIDGE_MANUAL=${PROJECT_BINARY_DIR}/man/man1/gpubridge.1
      GPUBRIDGE_PLUGINS=${plugins}
      GPUBRIDGE_HIDE_NVRTC=${hide_nvrtc}
      CC=${CMAKE_C_COMPILER}
      GPUBRIDGE_SANITIZE=${GPUBRIDGE_SANITIZE})
endforeach()
if(TARGET gpubridge-vulkan)
  set_tests_properties(cli-tune_driver PROPERTIES LABELS "vulkan;slow")
endif()
