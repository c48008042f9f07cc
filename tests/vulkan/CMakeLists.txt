if(NOT TARGET gpubridge-vulkan)
  message(STATUS "Skipping the Vulkan tests: the plugin is not built")
  return()
endif()
find_program(GPUBRIDGE_GLSLANG NAMES glslang glslangValidator)
find_file(GPUBRIDGE_LAVAPIPE NAMES lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json lvp_icd.json
  PATH_SUFFIXES share/vulkan/icd.d)
find_path(GPUBRIDGE_VALIDATION_DIR VkLayer_khronos_validation.json
  PATH_SUFFIXES share/vulkan/explicit_layer.d)
if(NOT (GPUBRIDGE_GLSLANG AND GPUBRIDGE_LAVAPIPE AND GPUBRIDGE_VALIDATION_DIR))
  message(STATUS "Skipping the Vulkan tests: they need glslang-tools, mesa-vulkan-drivers and"
    " vulkan-validationlayers")
  return()
endif()

add_library(vulkan-card MODULE card.c)
gpubridge_target_defaults(vulkan-card)
set_target_properties(vulkan-card PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(vulkan-card PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(vulkan-card PRIVATE Threads::Threads)
file(GENERATE OUTPUT layers/card.json INPUT card.json.in)

gpubridge_add_test(vulkan NO_CTEST
  SOURCES arguments.c discovery.c discrete.c faults.c main.c recordings.c source.c spy.c suite.c
          ../backend/host.c ../backend/kernels.c ../backend/rig.c
  LIBRARIES gpubridge_test_support gpubridge_test_kernels gpubridge_base gpubridge_device_host)
add_dependencies(test-vulkan gpubridge-vulkan vulkan-card)
foreach(target IN ITEMS vulkan-card test-vulkan)
  target_include_directories(${target} SYSTEM PRIVATE ${GPUBRIDGE_VULKAN_INCLUDE_DIR})
endforeach()
foreach(minor IN ITEMS 1 2 3)
  set(spirv ${CMAKE_CURRENT_BINARY_DIR}/store_1_${minor}.spv)
  add_custom_command(OUTPUT ${spirv}
    COMMAND ${GPUBRIDGE_GLSLANG} --quiet --target-env vulkan1.${minor} -e store
            --source-entrypoint main -o ${spirv} ${CMAKE_CURRENT_SOURCE_DIR}/store.comp
    DEPENDS store.comp VERBATIM)
  gpubridge_embed(test-vulkan store_1_${minor} ${spirv})
endforeach()

# Layers are listed from the application down, in both variables: loaders differ on which counts.
set(on_lavapipe VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation)
set(on_card VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation:VK_LAYER_GPUBRIDGE_card)

# A run on lavapipe alone under the validation layer, which fails if the layer says anything.
function(add_validated_run name)
  cmake_parse_arguments(PARSE_ARGV 1 run "" "" "COMMAND;ENVIRONMENT;LABELS")
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  gpubridge_add_test_run(vulkan-${name} COMMAND ${run_COMMAND} LABELS vulkan ${run_LABELS}
    ENVIRONMENT ${run_ENVIRONMENT} VK_ICD_FILENAMES=${GPUBRIDGE_LAVAPIPE}
      VK_LAYER_PATH=${GPUBRIDGE_VALIDATION_DIR}:${PROJECT_BINARY_DIR}/tests/vulkan/layers
      VK_LAYER_SETTINGS_PATH=${here}/vk_layer_settings.txt
      "LSAN_OPTIONS=suppressions='${here}/leaks.supp':print_suppressions=0")
  set_tests_properties(vulkan-${name} PROPERTIES
    FAIL_REGULAR_EXPRESSION "Validation (Error|Warning|Performance Warning)")
endfunction()

set(plugin $<TARGET_FILE:gpubridge-vulkan>)
set(programs ${PROJECT_BINARY_DIR}/bin)
add_validated_run(plugin COMMAND test-vulkan ${plugin} ENVIRONMENT ${on_card})
add_validated_run(backend COMMAND ${programs}/test-backend ${plugin} ENVIRONMENT ${on_lavapipe})
add_validated_run(backend-card COMMAND ${programs}/test-backend ${plugin} ENVIRONMENT ${on_card})
add_validated_run(conformance COMMAND ${programs}/test-conformance vulkan
  ENVIRONMENT ${on_lavapipe})
add_validated_run(conformance-staged COMMAND ${programs}/test-conformance vulkan
  ENVIRONMENT ${on_card} GPUBRIDGE_POLICY=${CMAKE_CURRENT_SOURCE_DIR}/staging.yaml)
add_validated_run(conformance-sliced COMMAND ${programs}/test-conformance vulkan LABELS slow
  ENVIRONMENT ${on_card} GPUBRIDGE_POLICY=${CMAKE_CURRENT_SOURCE_DIR}/sliced.yaml)
add_validated_run(interop COMMAND ${programs}/test-interop vulkan:0 ENVIRONMENT ${on_card})
add_validated_run(revival COMMAND ${programs}/test-device-revival ${plugin}
  LABELS slow ENVIRONMENT ${on_card})

add_validated_run(canary COMMAND test-vulkan ${plugin} --canary ENVIRONMENT ${on_card})
set_tests_properties(vulkan-canary PROPERTIES FAIL_REGULAR_EXPRESSION "FAILED"
  PASS_REGULAR_EXPRESSION "Validation Error: . SYNC-HAZARD-WRITE-AFTER-WRITE.*VK_QUEUE_TRANSFER_BIT")
