# gpubridge::cpp and gpubridge::cpp_static: the C++ headers, with the shared or the static library.
# Nothing is compiled here, so a project in C needs no C++ compiler.
foreach(suffix IN ITEMS "" _static)
  add_library(gpubridge_cpp${suffix} INTERFACE)
  add_library(gpubridge::cpp${suffix} ALIAS gpubridge_cpp${suffix})
  set_target_properties(gpubridge_cpp${suffix} PROPERTIES EXPORT_NAME cpp${suffix})
  target_include_directories(gpubridge_cpp${suffix} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(gpubridge_cpp${suffix} INTERFACE cxx_std_17)
  target_link_libraries(gpubridge_cpp${suffix} INTERFACE gpubridge${suffix})
endforeach()
