# An application, in C and in C++, that takes the library from git, from its parent or as installed.
cmake_minimum_required(VERSION 3.16)
project(consumer C CXX)

enable_testing()
if(FROM_GIT)
  include(FetchContent)
  FetchContent_Declare(gpubridge GIT_REPOSITORY ${FROM_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(gpubridge)
elseif(NOT TARGET gpubridge::gpubridge)
  find_package(gpubridge 0.1 REQUIRED)
endif()

add_executable(shared main.c)
target_link_libraries(shared PRIVATE gpubridge::gpubridge)

add_executable(static main.c)
target_link_libraries(static PRIVATE gpubridge::gpubridge_static)

add_executable(shared-cxx main.cpp)
target_link_libraries(shared-cxx PRIVATE gpubridge::cpp)

add_executable(static-cxx main.cpp)
target_link_libraries(static-cxx PRIVATE gpubridge::cpp_static)

if(TARGET gpubridge::cluster)
  add_executable(shared-cluster cluster.c)
  target_link_libraries(shared-cluster PRIVATE gpubridge::cluster)
endif()

set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS "-O0;-g0") # in half the time
set_target_properties(shared PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS shared)
add_test(NAME shared COMMAND shared)
