# libgpubridge, shared and static, from one object library a folder.

# gpubridge_add_part(NAME sources...) makes the object library gpubridge_NAME.
function(gpubridge_add_part name)
  add_library(gpubridge_${name} OBJECT ${ARGN})
  gpubridge_target_defaults(gpubridge_${name})
  target_include_directories(gpubridge_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(gpubridge_${name} PRIVATE -fno-semantic-interposition)
  set_property(GLOBAL APPEND PROPERTY GPUBRIDGE_PARTS gpubridge_${name})
endfunction()

gpubridge_add_part(base base/alarm.c base/attempt.c base/commons.c base/delay.c
  base/cgroup.c base/facts.c base/failure.c base/file.c base/foreign.c base/histogram.c base/register.c base/job.c base/log.c
  base/os.c base/output.c
  base/draft.c base/process.c base/range_set.c base/range_tree.c base/spans.c base/status.c base/store.c base/text.c base/workers.c)
gpubridge_add_part(stacks base/stacks/capture.c base/stacks/symbols.c base/stacks/threads.c)
add_subdirectory(policy)
add_subdirectory(compiler)
add_subdirectory(device)
gpubridge_add_part(source source/source.c source/target.c)
target_include_directories(gpubridge_source PRIVATE ${PROJECT_SOURCE_DIR}/backends)
add_subdirectory(share)
add_subdirectory(memory)
add_subdirectory(catalog)
add_subdirectory(schedule)
add_subdirectory(actor)
add_subdirectory(telemetry)
add_subdirectory(kernels)
add_subdirectory(runtime)

add_subdirectory(../backends/cpu ${PROJECT_BINARY_DIR}/backends/cpu)

get_property(objects GLOBAL PROPERTY GPUBRIDGE_PARTS)
list(TRANSFORM objects REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>")
add_library(gpubridge SHARED ${objects})
add_library(gpubridge_static STATIC ${objects})
foreach(library IN ITEMS gpubridge gpubridge_static)
  gpubridge_target_defaults(${library})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME gpubridge)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${yaml_libraries} Threads::Threads m ${CMAKE_DL_LIBS})
endforeach()
set_target_properties(gpubridge PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(gpubridge PRIVATE LINKER:-Bsymbolic-functions)
# Each shared library NAME on this list is installed, with NAME_static, and is carried by the wheel.
set_property(GLOBAL APPEND PROPERTY GPUBRIDGE_LIBRARIES gpubridge)

# The same names as in the installed package, for a project that takes this one by add_subdirectory.
add_library(gpubridge::gpubridge ALIAS gpubridge)
add_library(gpubridge::gpubridge_static ALIAS gpubridge_static)
