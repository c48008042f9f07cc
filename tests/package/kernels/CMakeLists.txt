# A C++ application with kernels compiled ahead of time, in a library and in the program itself.
cmake_minimum_required(VERSION 3.16)
project(kernels C CXX)

if(GPUBRIDGE_SOURCE)
  add_subdirectory("${GPUBRIDGE_SOURCE}" gpubridge EXCLUDE_FROM_ALL)
  add_subdirectory("${CONSUMER}" consumer)
else()
  find_package(gpubridge 0.1 REQUIRED)
endif()

add_subdirectory(filters)

add_executable(app main.cpp)
target_compile_features(app PRIVATE cxx_std_17)
target_compile_options(app PRIVATE -Wall -Wextra -Wconversion -Wshadow -pedantic -Werror)
target_link_libraries(app filters)
gpubridge_add_kernels(app step.cl OPTIONS -I "my headers" "-DOFFSET=(1 + 1)" SKIP cuda vulkan)
