# What the tests of packages share. Source it, define the tests, and give their names to run_tests.
# They run in a scratch folder, and CMakeLists.txt sets the variables in capitals.
# shellcheck shell=bash disable=SC2034,SC2153
set -u -o pipefail
here=$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")
root=${here%/tests/*}
consumer=$here/consumer
read -ra plugins <<<"$PLUGINS"

scratch=$(mktemp -d) && scratch=$(realpath -- "$scratch") || exit 1
trap 'rm -rf -- "$scratch"' EXIT
cd "$scratch" || exit 1
unset DESTDIR LD_LIBRARY_PATH PYTHONDONTWRITEBYTECODE PYTHONPATH "${!GIT_@}"
export TMPDIR=$scratch CMAKE_GENERATOR=Ninja GIT_CONFIG_GLOBAL=/dev/null

# Drivers take time to start, and only the tests of finding plugins need them.
export GPUBRIDGE_POLICY=$scratch/cpu.yaml
echo 'backends: [cpu]' >"$GPUBRIDGE_POLICY"

# A copy of the tree that is built in its own build/, with these options, gives the compiler the
# same relative paths and flags as this build did. Then ccache has nearly every object.
same_options=(-DCMAKE_BUILD_TYPE="$BUILD_TYPE" -DGPUBRIDGE_WERROR="$WERROR"
  -DGPUBRIDGE_CLUSTER="$WITH_CLUSTER")
export CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
if command -v ccache >/dev/null; then
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
fi

works() { [[ $("$@") == "$VERSION 42" ]]; }
needed_by() { readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'; }
has_cluster() { ((WITH_CLUSTER)); }
is_static() { [[ $(needed_by "$1") != *libgpubridge* ]]; }

# The programs of consumer/, built in that folder.
consumers_work() {
  works "$1/shared" && ! is_static "$1/shared" && works "$1/static" && is_static "$1/static" &&
    works "$1/shared-cxx" && ! is_static "$1/shared-cxx" &&
    works "$1/static-cxx" && is_static "$1/static-cxx" &&
    { ! has_cluster || works "$1/shared-cluster"; }
}

# loads_plugins_from FOLDER COMMAND...: the dynamic loader's trace shows it with or without drivers.
loads_plugins_from() {
  local plugin
  env -u GPUBRIDGE_POLICY LD_DEBUG=files "${@:2}" 2>trace || return
  for plugin in "${plugins[@]}"; do
    grep -F "calling init: $(realpath "$1")/gpubridge-$plugin.so" trace || return
  done
}

# Makes the git repository `origin`, whose branch `main` has the tree as it is now, whether that is
# committed, changed, or not under git at all.
make_repository() {
  local git=(git -C "$root" --git-dir "$scratch/origin/.git" --work-tree .)
  git init -q -b main origin && echo "${BUILD#"$root"}/" >origin/.git/info/exclude &&
    "${git[@]}" -c core.looseCompression=0 add . &&
    "${git[@]}" -c user.name=test -c user.email= commit -qm 'The tree'
}

# set_factor N: in a header that only the compiler's depfile names.
set_factor() { echo "#define FACTOR $1" >"my app/my headers/factor.h"; }
prints() { [[ $(PATH=/nonexistent "$2/app") == "$1" ]]; }

# kernels_are_rebuilt_just_when_an_include_changes FOLDER [OPTION]...
kernels_are_rebuilt_just_when_an_include_changes() {
  mkdir -p "my app/my headers" && cp -r "$here/kernels/." "my app" && set_factor 2 &&
    "$CMAKE" -S "my app" -B "$@" -DPLUGINS="${PLUGINS// /;}" && "$CMAKE" --build "$1" &&
    prints 42 "$1" && [[ $("$CMAKE" --build "$1") != *Compiling* ]] &&
    set_factor 3 && [[ $("$CMAKE" --build "$1") != *"kernels of fx"* ]] && prints 62 "$1"
}

run_tests() {
  local test failures=0 started
  for test; do
    started=$SECONDS
    if "$test" >"$scratch/output" 2>&1; then
      echo "[       OK ] $test ($((SECONDS - started)) s)"
    else
      tail -n 200 "$scratch/output"
      echo "[  FAILED  ] $test"
      failures=$((failures + 1))
    fi
  done
  ((failures == 0)) || { echo "[  FAILED  ] $failures test(s)"; exit 1; }
}
