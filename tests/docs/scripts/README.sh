# shellcheck shell=bash
install_the_build
cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.22)
project(app C)
add_executable(app "$SOURCE/examples/saxpy.c")
$(block link)
END
cmake -S . -B build
cmake --build build
[[ $(build/app) == "12 24 36" ]]
