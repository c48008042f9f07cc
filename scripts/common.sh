# What the scripts here share: installing what is missing, and building. Source it.
# shellcheck shell=bash

root=$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")/.." && pwd)
build=$root/build
jobs=$(nproc)

# The scripts' exit status is 0 when done, 1 after a failure, and 2 when the input is refused.
say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }
fail() { say "$@"; exit 1; }
refuse() { say "$@"; exit 2; }

# Debian's names, which Ubuntu shares.
# shellcheck disable=SC2034
{
  core_packages=(cmake ninja-build pkg-config gcc libc6-dev libcyaml-dev libyaml-dev libxxhash-dev
    libcjson-dev)
  example_packages=(libpng-dev libcsv-dev)
  plugin_packages=(g++ ocl-icd-opencl-dev libvulkan-dev glslang-dev glslang-tools spirv-tools
    spirv-headers)
  cluster_packages=(libnats-dev libssl-dev)
  driver_packages=(pocl-opencl-icd mesa-vulkan-drivers)
  test_packages=(libcmocka-dev vulkan-validationlayers locales python3-numpy
    python3-png libopenmpi-dev python3-dev python3-venv ccache git dpkg-dev file)
  test_packages+=(abigail-tools doxygen groff-base bash-completion zsh fish openssl)
  baseline_packages=(libhwy-dev libstarpu-dev libopenblas-dev libclblast-dev libcaf-dev)
}

has_command() { command -v "$1"; }
has_module() { pkg-config --exists "$1"; }
has_header() { "${CC:-cc}" -E -include "$1" -x c /dev/null; }
has_python_module() { python3 -c "import $1" || /usr/bin/python3 -c "import $1"; }
has_file() { compgen -G "$1"; }

# Prints the first Python that is new enough, and can make an environment and build an extension.
find_python() {
  local python
  for python in python3 /usr/bin/python3 python3.{11..20}; do
    "$python" 2>/dev/null <<'END' && return
import ensurepip, os, sys, sysconfig
assert sys.version_info >= (3, 11) and os.path.exists(sysconfig.get_path("include") + "/Python.h")
print(sys.executable)
END
  done
  return 1
}

# Looks for what a package brings, so that it works on any distribution and for any other install.
is_present() {
  case $1 in
    gcc) has_command "${CC:-cc}" ;;
    g++) has_command "${CXX:-c++}" ;;
    abigail-tools) has_command abidiff ;;
    groff-base) has_command groff ;;
    bash-completion) has_file /usr/share/bash-completion/bash_completion ;;
    ninja-build) has_command ninja ;;
    spirv-tools) has_command spirv-val ;;
    glslang-tools) has_command glslangValidator ;;
    libc6-dev) has_header stdio.h ;;
    glslang-dev) has_header glslang/Include/glslang_c_interface.h ;;
    spirv-headers) has_header spirv/unified1/spirv.h ;;
    libcyaml-dev) has_module libcyaml ;;
    libyaml-dev) has_module yaml-0.1 ;;
    libxxhash-dev) has_module libxxhash ;;
    libnats-dev) has_module libnats ;;
    libssl-dev) has_module libssl ;;
    libcsv-dev) has_header csv.h ;;
    libpng-dev) has_module libpng ;;
    libcjson-dev) has_module libcjson ;;
    libcmocka-dev) has_module cmocka ;;
    ocl-icd-opencl-dev) has_module OpenCL ;;
    libvulkan-dev) has_module vulkan ;;
    libclblast-dev) has_module clblast ;;
    libcaf-dev) [[ -f $(library_path libcaf_core.so) ]] ;;
    libhwy-dev) has_module libhwy-contrib ;;
    libopenblas-dev) has_module openblas ;;
    libopenmpi-dev) has_module ompi-c ;;
    libstarpu-dev) has_module starpu-1.4 || has_module starpu-1.3 ;;
    pocl-opencl-icd) has_file '/etc/OpenCL/vendors/pocl*.icd' ;;
    mesa-vulkan-drivers) has_file '/usr/share/vulkan/icd.d/lvp_icd*.json' ;;
    vulkan-validationlayers) has_file '/usr/share/vulkan/explicit_layer.d/*khronos_validation*' ;;
    locales) has_file /usr/share/i18n/locales/tr_TR ;;
    dpkg-dev) has_command dpkg-shlibdeps || ! has_command dpkg ;;
    python3-dev | python3-venv) find_python ;;
    python3-*) has_python_module "${1#python3-}" ;;
    libclang-rt-dev) has_file "$(clang -print-runtime-dir)/libclang_rt.fuzzer*" ;;
    libegl1) [[ -f $(library_path libEGL.so.1) ]] ;;
    *) has_command "$1" ;;
  esac >/dev/null 2>&1
}

# Where the compiler finds a shared library.
library_path() { "${CC:-cc}" -print-file-name="$1"; }

# Sets `missing` to those of the packages that are.
find_missing() {
  local package
  missing=()
  for package; do
    is_present "$package" || missing+=("$package")
  done
}

# Runs a command with its output in a log, which is shown if it fails.
quietly() {
  local log status=0
  log=$(mktemp) || return
  "$@" </dev/null >"$log" 2>&1 || status=$?
  ((status == 0)) || tail -n 100 "$log" >&2
  rm -f "$log"
  return "$status"
}

# Installs those of the packages that are missing, where there is apt. `require` and `prefer` say
# what is still missing afterwards.
install_missing() {
  find_missing "$@"
  if ((${#missing[@]} == 0)) || ! has_command apt-get >/dev/null; then
    return 0
  fi
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=120)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  say "installing ${missing[*]}"
  quietly "${apt[@]}" update || say "the package lists could not be updated"
  quietly "${apt[@]}" install -y --no-install-recommends "${missing[@]}" ||
    say "the packages could not be installed"
}

# fetch_program PATH PACKAGE [OTHER]: for a program in the package of a server, which installing would
# start. It takes just that file, out of whichever package apt has, into a folder that is on
# the PATH from here on.
fetch_program() {
  local tools=$build/tools path=$1 name=${1##*/}
  shift
  export PATH=$PATH:$tools${path%/*}
  if is_present "$name" || ! has_command apt-get >/dev/null; then
    return 0
  fi
  say "fetching $name"
  mkdir -p "$tools/lists/partial" || return
  (
    cd "$tools" || exit
    local apt=(apt-get)
    if ! apt-cache show "${@: -1}" >/dev/null 2>&1; then
      apt+=(-o "Dir::State::Lists=$tools/lists" -o Dir::Cache="$tools/lists")
      quietly "${apt[@]}" update
    fi
    "${apt[@]}" download "$1" >/dev/null 2>&1 || quietly "${apt[@]}" download "${@: -1}" || exit
    dpkg-deb --fsys-tarfile ./*.deb | tar -x ".$path"
  ) || say "$name could not be fetched"
  rm -rf "$tools"/*.deb "$tools/lists"
}

# From Debian 13 on it has a package of its own.
fetch_promtool() { fetch_program /usr/bin/promtool promtool prometheus; }
fetch_nats_server() { fetch_program /usr/sbin/nats-server nats-server; }

# An environment with the packages of requirements.txt, made again when that changes or it has moved.
venv=$build/venv
make_venv() {
  local wanted=$root/scripts/requirements.txt python
  if ! cmp -s "$wanted" "$venv/requirements.txt" || ! "$venv/bin/pytest" --version &>/dev/null; then
    say "installing Python's tools in ${venv#"$root"/}/"
    python=$(find_python) && quietly "$python" -m venv --clear "$venv" &&
      quietly "$venv/bin/pip" install --no-compile -r "$wanted" && cp "$wanted" "$venv/"
  fi
}

require() {
  find_missing "$@"
  ((${#missing[@]} == 0)) || fail "install these first (Debian's names): ${missing[*]}"
}

prefer() {
  find_missing "$@"
  ((${#missing[@]} == 0)) || say "going on without these (Debian's names): ${missing[*]}"
}

# configure FOLDER [CMAKE OPTION]... It shows only the parts that are skipped.
configure() {
  local folder=$1 output
  shift
  if [[ $folder == "$build" ]] && has_command ccache >/dev/null; then
    set -- -DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache "$@"
  fi
  # A folder that already has another generator keeps it.
  if ! output=$(CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$folder" "$@" 2>&1 </dev/null); then
    printf '%s\n' "$output" >&2
    return 1
  fi
  sed -n 's/^-- \(Skipping.*\)/\1/p' <<<"$output" >&2
}

# compile FOLDER [CMAKE OPTION]...
compile() {
  say "building in ${1#"$root"/}/"
  configure "$@" && quietly cmake --build "$1" --parallel "$jobs"
}

# The library and the software drivers cache compiled kernels; keep that out of the user's home.
export XDG_CACHE_HOME=$build/cache
# The tests of packages build copies of the tree, and find in ccache what build/ has compiled.
export CCACHE_DIR=${CCACHE_DIR:-$build/cache/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 \
  CCACHE_DEPEND=1
