#!/usr/bin/env bash
# Installs a build, moves the prefix, and uses it as an application would.
# shellcheck source=tests/package/common.sh
source "$(dirname -- "$0")/common.sh"

prefix=$scratch/moved
lib=$prefix/$LIBDIR
export PKG_CONFIG_LIBDIR=$lib/pkgconfig PKG_CONFIG_PATH=

exported_by() { nm -D --defined-only "$1" | awk '{ print $3 }' | sort; }

the_install_can_be_moved() {
  "$CMAKE" --install "$BUILD" --prefix "$scratch/installed" && mv installed "$prefix" &&
    ! grep -rIF -e "$scratch" -e "$BUILD" -e "$root/" "$prefix"
}

find_package_gives_the_shared_and_the_static_library() {
  "$CMAKE" -S "$consumer" -B app -DCMAKE_PREFIX_PATH="$prefix" && "$CMAKE" --build app &&
    consumers_work app
}

pkg_config_gives_the_shared_library() {
  local flags
  read -ra flags < <(pkg-config --cflags --libs "gpubridge = $VERSION") &&
    "$CC" "$consumer/main.c" -o by-flags "${flags[@]}" && LD_LIBRARY_PATH=$lib works ./by-flags
}

pkg_config_gives_the_cxx_layer() {
  local flags
  read -ra flags < <(pkg-config --cflags --libs gpubridge) &&
    "$CXX" -std=c++17 "$consumer/main.cpp" -o in-cxx "${flags[@]}" &&
    LD_LIBRARY_PATH=$lib works ./in-cxx
}

pkg_config_gives_what_the_static_library_needs() {
  local flags
  read -ra flags < <(pkg-config --static --cflags --libs gpubridge) &&
    "$CC" "$consumer/main.c" -o by-static-flags "${flags[@]/#-lgpubridge/-l:libgpubridge.a}" &&
    works ./by-static-flags && is_static by-static-flags
}

plugins_are_found_beside_the_shared_library() {
  loads_plugins_from "$lib/gpubridge" app/shared
}

plugins_are_found_beside_a_static_program() {
  cp -r "$(pkg-config --variable=plugindir gpubridge)" app/gpubridge &&
    loads_plugins_from app/gpubridge app/static
}

the_man_page_and_the_completions_are_where_they_are_looked_for() {
  local share=$prefix/share
  grep -F "gpubridge $VERSION" "$share/man/man1/gpubridge.1" &&
    XDG_DATA_DIRS=$share bash -c 'source /usr/share/bash-completion/bash_completion
      _completion_loader gpubridge; declare -F _gpubridge' &&
    grep -x '#compdef gpubridge' "$share/zsh/site-functions/_gpubridge" &&
    [[ -s $share/fish/vendor_completions.d/gpubridge.fish ]]
}

the_command_finds_its_library() {
  [[ $(ldd "$prefix/bin/gpubridge") == *"libgpubridge.so."*" => $prefix/"* &&
    $("$prefix/bin/gpubridge" kernels) == *saxpy* ]]
}

the_soname_has_the_major_version() {
  [[ $(readelf -d "$lib/libgpubridge.so") == *"soname: [libgpubridge.so.${VERSION%%.*}]"* &&
    -f $lib/libgpubridge.so.$VERSION ]]
}

# declared_in FIND-TEST...: the functions of the headers that pass.
declared_in() {
  find "$prefix/include/gpubridge" -name '*.h' "$@" -exec cat {} + | tr '\n' ' ' |
    grep -oE 'GB_API [a-z_ *0-9]+\(' | grep -oE 'gb_[a-z0-9_]+\($' | tr -d '(' |
    grep -vx gb_backend_entry | sort
}

the_library_exports_just_what_the_headers_declare() {
  diff <(exported_by "$lib/libgpubridge.so") <(declared_in ! -name cluster.h)
}

the_cluster_library_exports_just_what_its_header_declares() {
  diff <(exported_by "$lib/libgpubridge-cluster.so") <(declared_in -name cluster.h)
}

pkg_config_gives_the_cluster_library_without_asking_for_libnats() {
  local flags
  read -ra flags < <(pkg-config --cflags --libs gpubridge-cluster) &&
    "$CC" "$consumer/cluster.c" -o clustered "${flags[@]}" && LD_LIBRARY_PATH=$lib works ./clustered
}

without_the_cluster_component_nothing_needs_libnats_and_asking_for_it_says_why() {
  "$CMAKE" --install "$BUILD" --prefix core --component Unspecified &&
    ! grep -rl 'libnats\.so' core && [[ ! -e core/include/gpubridge/cluster.h ]] &&
    prefix=$scratch/core lib=$scratch/core/$LIBDIR refuses "install gpubridge-cluster" \
      'find_package(gpubridge REQUIRED COMPONENTS cluster)'
}

the_static_library_defines_only_names_of_its_own() {
  local names
  names=$(nm -g --defined-only "$lib/libgpubridge.a" | awk 'NF == 3 { print $3 }') &&
    [[ $names == *gb_launch* ]] && ! grep -vE '^(gbi?_|__x86\.|DW\.)' <<<"$names"
}

the_library_needs_only_libc_and_yaml() {
  local names
  names=$(needed_by "$lib/libgpubridge.so") && [[ $names == *libc.so* ]] &&
    ! grep -vE '^(ld-linux.*|lib(c|m|dl|pthread|cyaml|yaml-0))\.so' <<<"$names"
}

a_plugin_exports_its_entry_and_links_no_driver() {
  local plugin
  for plugin in "${plugins[@]}"; do
    [[ $(exported_by "$lib/gpubridge/gpubridge-$plugin.so") == gb_backend_entry ]] || return
    ! grep -E 'gpubridge|OpenCL|vulkan|cuda|nvrtc' \
      <<<"$(needed_by "$lib/gpubridge/gpubridge-$plugin.so")" || return
  done
}

each_header_compiles_alone_as_c99_and_cxx17() {
  local flags=(-I "$prefix/include" -fsyntax-only -Wall -Wextra -Wconversion -pedantic -Werror)
  "$CC" -std=c99 "${flags[@]}" -x c "$prefix"/include/gpubridge/*.h &&
    "$CXX" -std=c++17 "${flags[@]}" -x c++ "$prefix"/include/gpubridge/*.h
}

# -ffast-math must not reach the kernels, which refuse it.
a_cxx_project_with_spaces_in_its_paths_embeds_kernels() {
  kernels_are_rebuilt_just_when_an_include_changes "by make" -G "Unix Makefiles" \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_C_FLAGS=-ffast-math
}

each_instruction_set_has_its_own_registers() {
  local objects="by make/filters/CMakeFiles/filters.fx.dir/gpubridge-kernels/filters"
  [[ $(uname -m) != x86_64 ]] || [[ $(objdump -d "$objects/fx.cpu.c.o") != *%[yz]mm* &&
    $(objdump -d "$objects/fx.avx2.c.o") == *%ymm* &&
    $(objdump -d "$objects/fx.avx2.c.o") != *%zmm* &&
    $(objdump -d "$objects/fx.avx512.c.o") == *%zmm* ]]
}

a_module_builds_by_hand_under_strict_warnings() {
  local flags=(-I "$prefix/include" -Wall -Wextra -Wconversion -Wshadow -pedantic -Werror)
  "$prefix/bin/gpubridge" compile "$here/../ahead/"{,other/}kernels.cl -DBIAS=0 -o strict &&
    "$CC" -std=c99 "${flags[@]}" -Wmissing-prototypes -include errno.h -c strict.c &&
    "$CXX" -std=gnu++17 "${flags[@]}" -include errno.h -fsyntax-only -x c++ strict.h
}

# refuses WORDS CODE: a project with that CMake code in it fails with those words.
refuses() {
  mkdir -p wrong && cat >wrong/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.16)
project(wrong NONE)
set(CMAKE_C_COMPILER_LOADED TRUE)
find_package(gpubridge REQUIRED)
add_executable(app)
$2
END
  [[ $("$CMAKE" -S wrong -B wrong/build -DCMAKE_PREFIX_PATH="$prefix" \
    -Dgpubridge_DIR="$lib/cmake/gpubridge" 2>&1 | tr -s '\n ' ' ') == *"$1"* ]]
}

mistaken_calls_are_refused_when_configuring() {
  refuses "no target named 'typo'" 'gpubridge_add_kernels(typo a.cl)' &&
    refuses "give the OpenCL C files" 'gpubridge_add_kernels(app OPTIONS -O2 a.cl)' &&
    refuses "add C to" $'unset(CMAKE_C_COMPILER_LOADED)\ngpubridge_add_kernels(app a.cl)' &&
    refuses "not a C identifier" 'gpubridge_add_kernels(app a.cl NAME my-fx)' &&
    refuses "will hide /usr/include/math.h" \
      $'set(CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES /usr/include)\ngpubridge_add_kernels(app a.cl NAME math)' &&
    refuses "another NAME" $'gpubridge_add_kernels(app a.cl)\ngpubridge_add_kernels(app b.cl)'
}

tests=(
  the_install_can_be_moved
  find_package_gives_the_shared_and_the_static_library
  pkg_config_gives_the_shared_library
  pkg_config_gives_the_cxx_layer
  pkg_config_gives_what_the_static_library_needs
  the_soname_has_the_major_version
  the_library_exports_just_what_the_headers_declare
  the_static_library_defines_only_names_of_its_own
  the_library_needs_only_libc_and_yaml
  each_header_compiles_alone_as_c99_and_cxx17
  without_the_cluster_component_nothing_needs_libnats_and_asking_for_it_says_why
)
! has_cluster || tests+=(
  the_cluster_library_exports_just_what_its_header_declares
  pkg_config_gives_the_cluster_library_without_asking_for_libnats
)
[[ ! -e $BUILD/bin/gpubridge ]] || tests+=(
  the_command_finds_its_library
  the_man_page_and_the_completions_are_where_they_are_looked_for
  a_cxx_project_with_spaces_in_its_paths_embeds_kernels
  each_instruction_set_has_its_own_registers
  a_module_builds_by_hand_under_strict_warnings
  mistaken_calls_are_refused_when_configuring
)
((${#plugins[@]} == 0)) || tests+=(
  plugins_are_found_beside_the_shared_library
  plugins_are_found_beside_a_static_program
  a_plugin_exports_its_entry_and_links_no_driver
)

run_tests "${tests[@]}"
