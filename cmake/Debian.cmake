# `cpack` in the build folder makes a .deb of all that is installed, but for what needs libnats,
# which gets a second.
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME gpubridge)
set(CPACK_PACKAGE_CONTACT "The libgpubridge project" CACHE STRING "The .deb's Maintainer")
set(CPACK_DEBIAN_UNSPECIFIED_DESCRIPTION "\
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
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_RECOMMENDS
  "gcc | c-compiler, libc6-dev, libvulkan1, ocl-icd-libopencl1 | libopencl1")
# The first two are for linking the static library.
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_SUGGESTS "libcyaml-dev, libyaml-dev, gpubridge-cluster")

set(CPACK_DEBIAN_CLUSTER_DESCRIPTION "\
This package adds libgpubridge-cluster, its header, and the commands `gpubridge
serve` and `gpubridge cluster`: kernels and actors on other machines, through NATS.")
set(CPACK_DEBIAN_CLUSTER_PACKAGE_DEPENDS "gpubridge (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_CLUSTER_PACKAGE_SUGGESTS nats-server)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "${PROJECT_SOURCE_DIR}/build[^/]*/")
include(CPack)
