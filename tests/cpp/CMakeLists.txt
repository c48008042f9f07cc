# The layer has no threads of its own, and C++ is slow to build, so ThreadSanitizer passes it by.
if(GPUBRIDGE_SANITIZE STREQUAL "thread")
  return()
endif()

enable_language(CXX)

# Applications compile these headers with their own warnings, so those here are stricter than ours.
set(strict -Wsign-conversion -Wold-style-cast -Wcast-qual -Wcast-align -Wdouble-promotion
  -Wzero-as-null-pointer-constant -Wextra-semi -Wnon-virtual-dtor -Wundef -Wformat=2)

# One translation unit, unoptimized. With clang-tidy's pass, and `cpp-refused` below, the headers
# meet both compilers and both standards.
gpubridge_add_test(cpp SOURCES main.cpp LIBRARIES gpubridge_sim gpubridge::cpp)
target_compile_options(test-cpp PRIVATE ${strict} -O0 -g1)
set_target_properties(test-cpp PROPERTIES CXX_EXTENSIONS OFF)
if(GPUBRIDGE_SANITIZE)
  set_target_properties(test-cpp PROPERTIES CXX_STANDARD 20)
  return()
endif()

find_program(GPUBRIDGE_CLANGXX NAMES clang++ clang++-14 ${CMAKE_CXX_COMPILER}
  DOC "A second compiler for the C++ headers")
gpubridge_add_test_run(cpp-refused
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/refused.sh ${CMAKE_CURRENT_SOURCE_DIR}/refused.cpp
    ${GPUBRIDGE_CLANGXX} -std=c++20 -Wall -Wextra -Wpedantic -Wshadow -Wconversion ${strict}
    -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/bindings/cpp/include)
if(TARGET example-particles)
  gpubridge_add_test_run(cpp-example COMMAND example-particles)
endif()
