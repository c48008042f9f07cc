# shellcheck shell=bash
install_the_build
cp "$SOURCE/examples/saxpy.c" app.c

for name in shared static; do
  example "$name"
  [[ $(env -u LD_LIBRARY_PATH ./app) == "12 24 36" ]]
done
[[ $(ldd app) != *libgpubridge* ]]

# configure BLOCK [OPTION]...
configure() {
  cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.22)
project(app C)
add_executable(app app.c)
$(block "$1")
END
  cmake -S . -B "$@"
}

configure find
cmake --build find
[[ $(find/app) == "12 24 36" ]]

# tests/package/subproject.sh goes on to clone and build.
configure fetch -G Ninja -DFETCHCONTENT_SOURCE_DIR_GPUBRIDGE="$SOURCE" \
  -DGPUBRIDGE_{CUDA,OPENCL,VULKAN}=OFF
[[ $(ninja -C fetch -t query app) == *libgpubridge.so* ]]
