# The Vulkan plugin. It opens the loader at run time, so it needs only Vulkan's headers.
include(CheckLanguage)
check_language(CXX)
# Debian has glslang's programs in a package of their own. Its CMake package names them, and without
# them it is a fatal error to look for it.
find_program(GPUBRIDGE_GLSLANG_PROGRAM glslangValidator HINTS ENV VULKAN_SDK PATH_SUFFIXES bin)
mark_as_advanced(GPUBRIDGE_GLSLANG_PROGRAM)
if(CMAKE_CXX_COMPILER AND (GPUBRIDGE_GLSLANG_PROGRAM OR glslang_DIR))
  enable_language(CXX)
  # glslang's package names these targets without looking for them.
  find_package(SPIRV-Tools-opt CONFIG QUIET)
  find_package(SPIRV-Tools-link CONFIG QUIET)
  find_package(glslang CONFIG QUIET)
endif()
find_path(GPUBRIDGE_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ENV VULKAN_SDK
  PATH_SUFFIXES include)
find_path(GPUBRIDGE_SPIRV_INCLUDE_DIR spirv/unified1/spirv.h HINTS ENV VULKAN_SDK
  PATH_SUFFIXES include)
if(NOT (GPUBRIDGE_VULKAN_INCLUDE_DIR AND GPUBRIDGE_SPIRV_INCLUDE_DIR AND TARGET SPIRV-Tools-opt
        AND TARGET glslang::glslang-default-resource-limits))
  message(STATUS "Skipping the Vulkan plugin: it needs a C++ compiler, Vulkan's headers, glslang 12"
    " or later, SPIRV-Tools and SPIRV-Headers (g++ libvulkan-dev glslang-dev glslang-tools"
    " spirv-tools spirv-headers)")
  return()
endif()

gpubridge_add_plugin(vulkan api.c arguments.c context.c features.c glsl.c kernel.c lanes.c memory.c
  module.c plugin.c probe.c queue.c record.c recording.c reflect.c requests.c toolchain.cpp)
gpubridge_embed(gpubridge-vulkan gbi_vk_prelude prelude.glsl)
target_include_directories(gpubridge-vulkan SYSTEM PRIVATE
  ${GPUBRIDGE_VULKAN_INCLUDE_DIR} ${GPUBRIDGE_SPIRV_INCLUDE_DIR})
# glslang is built without run-time type information.
set_source_files_properties(toolchain.cpp PROPERTIES COMPILE_OPTIONS "-fno-rtti;-fno-sanitize=vptr")
target_link_libraries(gpubridge-vulkan PRIVATE
  glslang::SPIRV glslang::glslang glslang::glslang-default-resource-limits SPIRV-Tools-opt)
# glslang's tables are built once and never freed, so the plugin stays loaded. The version script
# hides the C++ library's templates, which ignore the visibility preset.
target_link_options(gpubridge-vulkan PRIVATE LINKER:-z,nodelete LINKER:--gc-sections
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
