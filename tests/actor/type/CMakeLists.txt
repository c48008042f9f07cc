gpubridge_add_test(actor-type SOURCES calls.c describing.c devices.c fixture.c main.c protocol.c
  registration.c
  LIBRARIES gpubridge_test_support gpubridge_static)
gpubridge_embed(test-actor-type test_handlers_source handlers.cl)
gpubridge_embed(test-actor-type test_host_source host.cl)
target_compile_definitions(test-actor-type PRIVATE
  PLUGIN_FOLDER="${PROJECT_BINARY_DIR}/lib/gpubridge")

function(add_type_run backend)
  add_dependencies(test-actor-type gpubridge-${backend})
  gpubridge_add_test_run(actor-type-${backend} COMMAND test-actor-type ${backend} LABELS slow
    ENVIRONMENT ${ARGN})
endfunction()

if(TARGET nvrtc-double)
  add_type_run(cuda LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda-double>)
  add_dependencies(test-actor-type nvrtc-double cuda-double)
endif()
if(TARGET test-vulkan)
  add_type_run(vulkan VK_ICD_FILENAMES=${GPUBRIDGE_LAVAPIPE})
endif()
if(TARGET test-opencl)
  add_type_run(opencl POCL_WORK_GROUP_SPECIALIZATION=0)
endif()
