#!/usr/bin/env bash
# Installs the Python package with pip, in each way, into clean environments. It needs PYTHON, which
# has pip and build, and BARE_MACHINE, the library of bare_machine.c.
# shellcheck source=tests/package/common.sh
source "$(dirname -- "$0")/common.sh"

export PIP_CACHE_DIR=$scratch/pip PIP_DISABLE_PIP_VERSION_CHECK=1
export SKBUILD_BUILD_DIR=build SKBUILD_CMAKE_BUILD_TYPE=$BUILD_TYPE CMAKE_ARGS=${same_options[*]:1}
sdist=$scratch/gpubridge-$VERSION.tar.gz
# The oldest Python that can use a wheel which this one has built.
tag_by() { "$1" -c 'import sys; print(f"cp3{min(sys.version_info.minor, 13)}-abi3")'; }
wheel=$scratch/gpubridge-$VERSION-$(tag_by "$PYTHON")-linux_$(uname -m).whl
# The wheel has the CUDA plugin whether or not this machine has the toolkit.
[[ $PLUGINS == *cuda* ]] || plugins+=(cuda)

# PYTHON, and one interpreter of each later version that the machine has.
shopt -s nullglob
mapfile -t pythons < <(
  pyenv=${PYENV_ROOT:-$HOME/.pyenv}
  for each in "$PYTHON" {/usr,/usr/local,"$pyenv"/versions/*}/bin/python3.1[1-9]; do
    "$each" -c 'import os, sys, sysconfig, venv
assert os.path.exists(sysconfig.get_path("include") + "/Python.h") and "t" not in sys.abiflags
print(sys.version_info.minor, sys.executable)' 2>/dev/null
  done | awk 'NR == 1 { own = $1 } $1 >= own && !seen[$1]++' | cut -d ' ' -f 2-
)
last=wheel-$((${#pythons[@]} - 1))

pip_in() { "$PYTHON" -m pip --python "$1/bin/python" "${@:2}"; }
# install_in ENVIRONMENT INTERPRETER REQUIREMENT...
install_in() { "$2" -m venv --without-pip "$1" && pip_in "$1" install --no-compile "${@:3}"; }
package_in() { echo "$scratch/$1"/lib/python*/site-packages/gpubridge; }
# within ENVIRONMENT COMMAND...: activated, on a machine without the libraries that a wheel brings.
within() { PATH=$scratch/$1/bin:$PATH LD_AUDIT=$BARE_MACHINE "${@:2}"; }

works_in() {
  works within "$1" python "$consumer/main.py" &&
    [[ $(within "$1" gpubridge kernels) == *saxpy* &&
      $(within "$1" python -m gpubridge devices --json) == *'"selector"'* ]]
}

the_bare_machine_cannot_run_an_ordinary_build() {
  ! LD_AUDIT=$BARE_MACHINE "$BUILD/bin/gpubridge" kernels 2>errors && grep -E 'yaml|cjson' errors
}

# It is asked of the bindings' folder, which must hand over to the root.
an_sdist_has_the_source_and_nothing_built() {
  make_repository && git -C origin checkout -q . && mkdir origin/build && touch origin/build/x.o &&
    "$PYTHON" -m build --sdist --outdir . origin/bindings/python && tar -tf "$sdist" >listed &&
    grep -x "gpubridge-$VERSION/CMakeLists.txt" listed && ! grep -E '/build/|/\.git/' listed
}

# The oldest NumPy that is promised was last built for Python 3.11.
pip_installs_the_sdist() {
  install_in sdist "$PYTHON" "$sdist" 'numpy==1.24.*; python_version == "3.11"' && works_in sdist
}

# That is where pip keeps the wheel that it has just built.
one_wheel_serves_every_later_python() {
  local i
  cp "$("$PYTHON" -m pip cache list gpubridge --format abspath)" . || return
  for i in "${!pythons[@]}"; do
    "${pythons[i]}" --version && install_in "wheel-$i" "${pythons[i]}" "$wheel" &&
      works_in "wheel-$i" || return
  done
}

the_wheel_has_its_plugins_and_finds_them() {
  local folder
  folder=$(package_in "$last")/lib/gpubridge
  loads_plugins_from "$folder" "$last/bin/gpubridge" devices &&
    loads_plugins_from "$folder" "$last/bin/python" -c 'import gpubridge; gpubridge.Runtime().close()'
}

the_wheel_has_types_a_manual_and_licences_and_nothing_stray() {
  local package library name
  package=$(package_in "$last")
  [[ -f $package/py.typed && -f $package/_core.pyi && -f $last/share/man/man1/gpubridge.1 ]] || return
  for library in "$package"/lib/*.so*; do
    name=${library##*/}
    [[ $name == libgpubridge* ]] || ls "$package-$VERSION.dist-info/licenses/licenses/${name%%[-.]*}.txt" ||
      return
  done
  ! find "$package" -name '*.[ach]' -o -name '*.so.*.*.*' -o -name '*.cmake' | grep . &&
    ! readelf -d "$package"/{bin/*,*.so,lib/*.so*,lib/gpubridge/*} | grep -E 'PATH.*[[:]/'
}

# With no URL, each gets as far as the library and no further.
the_wheel_has_the_cluster_library_and_libnats_but_not_openssl() {
  local lib
  lib=$(package_in "$last")/lib
  [[ -z $(echo "$lib"/lib{ssl,crypto}*) ]] || return
  has_cluster || { [[ -z $(echo "$lib"/*{nats,cluster}*) ]]; return; }
  ! within "$last" python -c 'import gpubridge.cluster as c; c.Cluster(",")' 2>errors &&
    grep 'InvalidArgumentError: no server is given' errors &&
    ! within "$last" gpubridge cluster --nats , 2>errors && grep 'no server is given' errors
}

another_version_on_the_library_path_is_ignored() {
  mkdir other && echo 'not a library' >"other/libgpubridge.so.${VERSION%%.*}" &&
    LD_LIBRARY_PATH=$scratch/other works_in "$last"
}

the_command_keeps_its_exit_status_and_its_signals() {
  local status=0 pipe
  "$last/bin/gpubridge" policy 'no such.yaml' 2>errors || status=$?
  ((status == 2)) && grep -F 'no such.yaml' errors && exec {pipe}> >(true) && wait $! || return
  env --default-signal=PIPE "$last/bin/gpubridge" kernels >&"$pipe" || status=$?
  env --default-signal=PIPE "$BUILD/bin/gpubridge" kernels >&"$pipe"
  (($? == status))
}

the_cuda_extra_brings_an_nvrtc_that_the_plugin_finds() {
  local compile=(gpubridge compile "$here/kernels/filters/step.cl" --require cuda --skip 'opencl,vulkan'
    --policy /dev/null -o step)
  ! within "$last" "${compile[@]}" 2>errors && grep -F 'gpubridge[cuda]' errors &&
    pip_in "$last" install --no-compile "${wheel}[cuda]" && within "$last" "${compile[@]}" &&
    grep -q 'GB_.*PTX' step.c
}

pip_installs_from_a_git_url() {
  pip_in "$last" uninstall -y gpubridge && [[ -z $(echo "$last"/{bin,lib/*/site-packages}/gpubridge*) ]] &&
    pip_in "$last" install --no-compile "git+file://$scratch/origin@main" &&
    works_in "$last" &&
    grep "^Tag: $(tag_by "$last/bin/python")-" "$(package_in "$last")-$VERSION.dist-info/WHEEL"
}

the_bindings_folder_asks_for_the_same_build_tools_as_the_root() {
  "$PYTHON" - origin/{,bindings/python/}pyproject.toml <<'END'
import sys, tomllib
root, folder = (tomllib.load(open(path, "rb"))["build-system"]["requires"] for path in sys.argv[1:])
assert root == folder, (root, folder)
END
}

run_tests \
  the_bare_machine_cannot_run_an_ordinary_build \
  an_sdist_has_the_source_and_nothing_built \
  pip_installs_the_sdist \
  one_wheel_serves_every_later_python \
  the_wheel_has_its_plugins_and_finds_them \
  the_wheel_has_types_a_manual_and_licences_and_nothing_stray \
  the_wheel_has_the_cluster_library_and_libnats_but_not_openssl \
  another_version_on_the_library_path_is_ignored \
  the_command_keeps_its_exit_status_and_its_signals \
  the_cuda_extra_brings_an_nvrtc_that_the_plugin_finds \
  pip_installs_from_a_git_url \
  the_bindings_folder_asks_for_the_same_build_tools_as_the_root
