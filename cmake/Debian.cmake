# `cpack` in the build folder makes a .deb of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The libgpubridge project" CACHE STRING "The .deb's Maintainer")
set(CPACK_PACKAGE_DESCRIPTION "\
libgpubridge runs kernels written in OpenCL C on the best device that a machine
has: a GPU through CUDA, Vulkan or OpenCL, or the CPU. This package has the
library, its plugins, its C and C++ headers, and the gpubridge command.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianModes.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# These are run or opened, not linked: a compiler for the CPU's kernels, and the drivers' loaders.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "gcc | c-compiler, libc6-dev, libvulkan1, ocl-icd-libopencl1 | libopencl1")
# For linking the static library.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcyaml-dev, libyaml-dev")
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "${PROJECT_SOURCE_DIR}/build[^/]*/")
include(CPack)
