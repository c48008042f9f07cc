# Install rules, the CMake package and the pkg-config file. All of it works after the prefix moves.
include(CMakePackageConfigHelpers)
include(cmake/Manual.cmake)

# Once installed, the static library names what it needs by plain flags. Users of the shared one
# then need neither pkg-config nor libcyaml's development files.
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flags)
set(static_flags ${GPUBRIDGE_CYAML_LDFLAGS} ${GPUBRIDGE_YAML_LDFLAGS} -lm ${dl_flags} -pthread)
get_target_property(static_links gpubridge_static INTERFACE_LINK_LIBRARIES)
set_target_properties(gpubridge_static PROPERTIES INTERFACE_LINK_LIBRARIES
  "$<BUILD_INTERFACE:${static_links}>;$<INSTALL_INTERFACE:${static_flags}>")

get_property(libraries GLOBAL PROPERTY GPUBRIDGE_LIBRARIES)
foreach(library IN LISTS libraries)
  install(TARGETS ${library} ${library}_static EXPORT gpubridge
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()
get_property(plugins GLOBAL PROPERTY GPUBRIDGE_PLUGINS)
install(TARGETS ${plugins} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/gpubridge)
install(TARGETS gpubridge_cpp gpubridge_cpp_static EXPORT gpubridge)
install(DIRECTORY include/gpubridge bindings/cpp/include/gpubridge TYPE INCLUDE
  PATTERN cluster.h EXCLUDE)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY licenses TYPE DOC)

if(GPUBRIDGE_CLI)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET gpubridge_cli APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS gpubridge_cli EXPORT gpubridge)
  gpubridge_install_manual(${CMAKE_INSTALL_DATADIR} ${CMAKE_INSTALL_MANDIR})
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gpubridge)
install(EXPORT gpubridge NAMESPACE gpubridge:: FILE gpubridge-targets.cmake
  DESTINATION ${package_folder})
write_basic_package_version_file(gpubridge-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/gpubridge-config.cmake cmake/gpubridge-kernels.cmake
  ${PROJECT_BINARY_DIR}/gpubridge-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_flags " " static_flags)
configure_file(cmake/gpubridge.pc.in gpubridge.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gpubridge.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# All that needs libnats is the component `cluster`, which a packager can ship apart.
if(TARGET gpubridge_cluster)
  set_property(TARGET gpubridge_cluster APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  install(TARGETS gpubridge_cluster EXPORT gpubridge-cluster COMPONENT cluster
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES include/gpubridge/cluster.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gpubridge
    COMPONENT cluster)
  install(EXPORT gpubridge-cluster NAMESPACE gpubridge:: FILE gpubridge-cluster.cmake
    DESTINATION ${package_folder} COMPONENT cluster)
  configure_file(cmake/gpubridge-cluster.pc.in gpubridge-cluster.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/gpubridge-cluster.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT cluster)
endif()
