# What the wheel holds besides Python files. The prefix is the package's own folder:
#
#   the extension, bin/gpubridge, lib/libgpubridge.so.0, lib/gpubridge/ (the plugins),
#   lib/libgpubridge-cluster.so.0 if libnats was found,
#   and in lib/ the libraries that those need and a machine may lack.
include(cmake/Manual.cmake)

get_property(libraries GLOBAL PROPERTY GPUBRIDGE_LIBRARIES)
get_property(plugins GLOBAL PROPERTY GPUBRIDGE_PLUGINS)
foreach(library IN LISTS libraries)
  set_target_properties(${library}_static PROPERTIES EXCLUDE_FROM_ALL ON)
endforeach()
if(TARGET gpubridge_cluster)
  list(APPEND libraries gpubridge_cluster)
endif()

# NVIDIA's packages, which pip puts beside this one. The library opens them, for the plugins too.
set(nvidia cuda_nvrtc cublas cu13)
list(TRANSFORM nvidia REPLACE "(.+)" "$ORIGIN/../../nvidia/\\1/lib")

# A wheel cannot hold links, so each library has just the name that it is loaded by.
set_target_properties(${libraries} PROPERTIES
  VERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH "$ORIGIN;${nvidia}")
set_target_properties(gpubridge_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
set_target_properties(gpubridge_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
# Unlike RUNPATH, RPATH also serves the carried libraries, and comes before LD_LIBRARY_PATH, where
# there may be another version of libgpubridge.
foreach(target IN LISTS libraries ITEMS gpubridge_cli gpubridge_python)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()

gpubridge_install_manual(${SKBUILD_DATA_DIR}/share ${SKBUILD_DATA_DIR}/share/man)
install(TARGETS gpubridge_python LIBRARY DESTINATION .)
install(TARGETS gpubridge_cli ${libraries} RUNTIME_DEPENDENCY_SET carried
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib NAMELINK_SKIP)
install(TARGETS ${plugins} RUNTIME_DEPENDENCY_SET carried LIBRARY DESTINATION lib/gpubridge)
# Drivers are linked against the machine's own copies of these. So is Python against OpenSSL, which
# must also get the machine's security updates.
install(RUNTIME_DEPENDENCY_SET carried DESTINATION lib
  PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+]|ssl|crypto)[.]so")
install(CODE [[
  file(GLOB files "${CMAKE_INSTALL_PREFIX}/lib/*.so*")
  foreach(link IN LISTS files)
    if(IS_SYMLINK "${link}")
      file(REAL_PATH "${link}" library)
      file(RENAME "${library}" "${link}")
    endif()
  endforeach()
]])
