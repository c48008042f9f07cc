#!/usr/bin/env bash
# Builds the library as a part of other projects.
# shellcheck source=tests/package/common.sh
source "$(dirname -- "$0")/common.sh"

fetching=(-S "$consumer" -DFROM_GIT="file://$scratch/origin" -DFETCHCONTENT_BASE_DIR="$scratch/deps")
fetched=deps/gpubridge-src/build

# The entries of a cache that a user is shown.
options_of() { "$CMAKE" -N -L "$1" | grep -v '^--'; }
installed_in() { (cd "$1" && find . ! -type d | sort); }

fetch_content_takes_a_git_url() {
  make_repository && "$CMAKE" "${fetching[@]}" -B untouched && [[ -f deps/gpubridge-src/LICENSE ]]
}

# Folders that find_package and find_path have found are listed too, and those of GNUInstallDirs.
the_parent_keeps_its_own_settings() {
  options_of untouched >options && grep -x 'CMAKE_BUILD_TYPE:STRING=' options &&
    ! grep -vE -e '^(GPUBRIDGE_|FETCHCONTENT_|FROM_GIT:|[^:]*_DIR:)' \
      -e '^CMAKE_(BUILD_TYPE|INSTALL_PREFIX|[CX]*_COMPILER_LAUNCHER):' options &&
    ! grep -E '^(CMAKE_PROJECT_VERSION|CPACK_)' untouched/CMakeCache.txt &&
    [[ ! -e untouched/compile_commands.json && ! -e untouched/CPackConfig.cmake ]]
}

the_parent_gets_no_tests_and_only_targets_that_bear_the_name() {
  [[ $("${CMAKE%/*}/ctest" --test-dir untouched -N) == *"Total Tests: 1" ]] &&
    ninja -C untouched -t targets all | grep -oP 'CMakeFiles/\K[^/]+(?=\.dir/)' | sort -u >names &&
    grep -x gpubridge_base names && ! grep -vE '^(gpubridge|shared|static)' names &&
    ! grep -E 'test|example|bench|python' names
}

# A second build folder for what has been fetched, in the place where ccache can help.
what_is_fetched_builds_and_runs() {
  "$CMAKE" "${fetching[@]}" -B "$fetched" "${same_options[@]}" -DCMAKE_INSTALL_LIBDIR=lib &&
    "$CMAKE" --build "$fetched" && consumers_work "$fetched" && [[ ! -e deps/gpubridge-build/bin/gpubridge ]] &&
    loads_plugins_from deps/gpubridge-build/lib/gpubridge "$fetched/shared"
}

the_parent_installs_the_library_and_the_plugins_with_its_program() {
  "$CMAKE" --install "$fetched" --prefix both && [[ -f both/include/gpubridge/gpubridge.h ]] &&
    works both/bin/shared && loads_plugins_from both/lib/gpubridge both/bin/shared
}

the_parent_can_ask_to_install_only_its_own_files() {
  "$CMAKE" "$fetched" -DGPUBRIDGE_INSTALL=OFF && "$CMAKE" --build "$fetched" &&
    "$CMAKE" --install "$fetched" --prefix own && [[ $(installed_in own) == ./bin/shared ]]
}

# It is excluded from `all`, so the command and the plugins are built only as they are needed.
add_subdirectory_gives_the_libraries_and_compiles_kernels() {
  local build="third party/build"
  git clone -q origin "third party" &&
    kernels_are_rebuilt_just_when_an_include_changes "$build" "${same_options[@]}" \
      -DGPUBRIDGE_SOURCE="$scratch/third party" -DCONSUMER="$consumer" &&
    consumers_work "$build/consumer" &&
    loads_plugins_from "$build/gpubridge/lib/gpubridge" "$build/consumer/shared"
}

# lacks PACKAGES COMMAND...
lacks() { ! "${@:2}" 2>errors && grep -x " *sudo apt install $1" errors; }

one_message_names_the_debian_packages_that_are_missing() {
  local configure=(env PKG_CONFIG_LIBDIR="$scratch/modules" PKG_CONFIG_PATH= "$CMAKE" -S "$root")
  mkdir modules && cp "$(pkg-config --variable pcfiledir yaml-0.1)/yaml-0.1.pc" modules &&
    lacks "libcyaml-dev libxxhash-dev libcjson-dev" "${configure[@]}" -B lacking &&
    lacks "pkg-config libcyaml-dev libyaml-dev libxxhash-dev python3-dev" "${configure[@]}" \
      -B lacking -DGPUBRIDGE_CLI=OFF -DGPUBRIDGE_PYTHON=ON -U '*_FOUND' \
      -DCMAKE_DISABLE_FIND_PACKAGE_{PkgConfig,Python}=ON
}

without_libnats_the_cluster_library_is_skipped_and_the_rest_is_configured() {
  local module
  mkdir no-nats && for module in libcyaml yaml-0.1 libxxhash libcjson cmocka; do
    cp "$(pkg-config --variable pcfiledir $module)/$module.pc" no-nats || return
  done
  PKG_CONFIG_LIBDIR=$scratch/no-nats PKG_CONFIG_PATH='' "$CMAKE" -S "$root" -B plain \
    -DGPUBRIDGE_{CUDA,OPENCL,VULKAN}=OFF -DGPUBRIDGE_{TESTS,BENCH}=ON >said &&
    grep 'Skipping the cluster library' said && ninja -C plain -n >/dev/null &&
    ! grep -E -e '-lnats|libnats\.so|-lgpubridge_(test_)?cluster' plain/build.ninja
}

# Its CMake package is as Debian's is without glslang-tools.
without_glslangs_programs_the_vulkan_plugin_is_skipped() {
  local folders
  folders=$(type -aP glslangValidator | xargs -r dirname | paste -sd ';')
  mkdir -p no-tools/glslang &&
    echo 'message(FATAL_ERROR "a program is missing")' >no-tools/glslang/glslang-config.cmake &&
    env -u VULKAN_SDK "$CMAKE" plain -DGPUBRIDGE_VULKAN=ON -DGPUBRIDGE_{TESTS,BENCH}=OFF \
      -DCMAKE_CXX_COMPILER="$CXX" -DCMAKE_IGNORE_PATH="$folders" \
      -DCMAKE_PREFIX_PATH="$scratch/no-tools" >said &&
    grep 'Skipping the Vulkan plugin.*glslang-tools' said
}

run_tests \
  fetch_content_takes_a_git_url \
  the_parent_keeps_its_own_settings \
  the_parent_gets_no_tests_and_only_targets_that_bear_the_name \
  what_is_fetched_builds_and_runs \
  the_parent_installs_the_library_and_the_plugins_with_its_program \
  the_parent_can_ask_to_install_only_its_own_files \
  add_subdirectory_gives_the_libraries_and_compiles_kernels \
  one_message_names_the_debian_packages_that_are_missing \
  without_libnats_the_cluster_library_is_skipped_and_the_rest_is_configured \
  without_glslangs_programs_the_vulkan_plugin_is_skipped
