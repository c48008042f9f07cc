# What a page's shell companion may call. It runs in the page's scratch folder, and stops at the
# first command that fails. $SOURCE is the checkout, and $BUILD its build folder.
# shellcheck shell=bash
set -eu -o pipefail
page_folder=$PWD
trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
set -o errtrace

# example NAME [STATUS]: runs a block's commands in this shell, and keeps all that they print in
# $printed. With STATUS, that is how they must end. What a `console` block shows must be printed.
example() {
  local commands=$page_folder/.blocks/$1 log=$page_folder/.printed status=0
  touch "$page_folder/.used/$1"
  # shellcheck source=/dev/null
  if (($# > 1)); then
    (source "$commands") >"$log" 2>&1 || status=$?
  else
    source "$commands" >"$log" 2>&1
  fi
  printed=$(<"$log")
  ((status == ${2:-0}))
  [[ ! -f $commands.pattern ]] || shown "$1" "$printed"
  rm "$log"
}

# shown NAME TEXT: what the block shows is in TEXT.
shown() {
  touch "$page_folder/.used/$1"
  grep -qEf "$page_folder/.blocks/$1.pattern" <<<"$(tr -s '[:space:]' ' ' <<<"$2")" || {
    printf 'The page shows something else for %s than\n%s\n' "$1" "$2" >&2
    return 1
  }
}

# block NAME: prints a block's text.
block() {
  touch "$page_folder/.used/$1"
  cat "$page_folder/.blocks/$1"
}

# skip REASON NAME...: this build or machine lacks what those blocks need.
skip() {
  echo "skipped ${*:2}: $1" >>"$page_folder/.skipped"
  (cd "$page_folder/.used" && touch "${@:2}")
}

has_plugin() { [[ -e $BUILD/lib/gpubridge/gpubridge-$1.so ]]; }

# What the pages show of devices is from a machine with all of the plugins, and no GPU.
has_only_software_devices() {
  has_plugin cuda && has_plugin opencl && has_plugin vulkan &&
    [[ $(env -u GPUBRIDGE_POLICY gpubridge devices --json) != *'-gpu"'* ]]
}

# policy TEXT: the policy of what follows.
policy() {
  export GPUBRIDGE_POLICY=$page_folder/.policy.yaml
  echo "$1" >"$GPUBRIDGE_POLICY"
}

# A program that launches a kernel, under the policy in force.
make_solver() {
  printf '#!/bin/sh\nexec gpubridge run saxpy a=2 x=zeros:1000 y=zeros:1000\n' >solver
  chmod +x solver
}

# Makes the current folder look like a checkout that has been built.
as_in_a_checkout() {
  mkdir build
  ln -s "$BUILD"/{bin,lib,tests} build
  ln -s "$SOURCE"/{scripts,tests,examples} .
}

# Installs the build in $prefix, where CMake, pkg-config and the dynamic loader will find it.
install_the_build() {
  prefix=$page_folder/prefix
  cmake --install "$BUILD" --prefix "$prefix" >/dev/null
  local library
  library=$(dirname "$(find "$prefix" -name libgpubridge.so)")
  export CMAKE_PREFIX_PATH=$prefix PKG_CONFIG_PATH=$library/pkgconfig LD_LIBRARY_PATH=$library
}

# numpy CODE: runs Python, with NumPy as `np`.
numpy() { "$PYTHON" -c "import numpy as np; $1"; }

# await_words WORDS FILE...: for up to a minute.
await_words() {
  for _ in {1..600}; do
    ! grep -qsF "$1" "${@:2}" || return 0
    sleep 0.1
  done
  echo "'$1' never came in ${*:2}" >&2
  return 1
}

# says WORDS...: the last example printed each of them.
says() {
  local words
  for words; do
    [[ $printed == *"$words"* ]] || { echo "'$words' is not in: $printed" >&2; return 1; }
  done
}

# in_background NAME COMMAND...: runs it with its output in NAME.log, and its process in $!. It dies
# with this shell.
in_background() { setpriv --pdeathsig KILL "${@:2}" >"$1.log" 2>&1 & }

# block_in_background NAME BLOCK: the same for a block that is one command.
block_in_background() {
  touch "$page_folder/.used/$2"
  in_background "$1" bash -c "exec $(<"$page_folder/.blocks/$2")"
}

# free_ports COUNT: on loopback. Each is left in TIME_WAIT, so that for a minute the system hands it
# to nobody, while a server that asks for it by number can have it.
free_ports() {
  "$PYTHON" - "$1" <<'END'
import socket, sys
ports = []
for _ in range(int(sys.argv[1])):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            server.accept()[0].close()
            client.recv(1)
        ports.append(server.getsockname()[1])
print(*ports)
END
}

has_cluster() { [[ -e $BUILD/lib/libgpubridge-cluster.so ]]; }
