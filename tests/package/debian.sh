#!/usr/bin/env bash
# Makes the .debs, and uses their files as an application would. They are unpacked, not installed.
# shellcheck source=tests/package/common.sh
source "$(dirname -- "$0")/common.sh"

usr=$scratch/unpacked/usr
ending=_${VERSION}_$(dpkg --print-architecture).deb
field() { dpkg-deb --field "${2-gpubridge}$ending" "$1"; }

cpack_makes_a_package_for_usr() {
  (umask 077 && "${CMAKE%/*}/cpack" --config "$BUILD/CPackConfig.cmake" -B .) &&
    [[ $(field Version) == "$VERSION" ]] && dpkg-deb --raw-extract "gpubridge$ending" unpacked &&
    [[ $(echo unpacked/*) == "unpacked/DEBIAN unpacked/usr" ]]
}

only_a_second_package_depends_on_libnats() {
  [[ $(field Depends) != *nats* ]] || return
  has_cluster || { [[ $(echo ./*.deb) == "./gpubridge$ending" ]]; return; }
  local depends
  depends=$(field Depends gpubridge-cluster) &&
    [[ $depends == *libnats* && $depends == *"gpubridge (= $VERSION)"* ]] &&
    dpkg-deb --extract "gpubridge-cluster$ending" unpacked
}

every_user_can_read_it_whatever_the_builders_umask() {
  printf '%s\n' ./*.deb | xargs -n 1 dpkg-deb --contents >contents &&
    ! grep -vE '^(drwxr-xr-x|-rw.r-.r-.|l)' contents
}

together_they_have_what_an_install_has() {
  "$CMAKE" --install "$BUILD" --prefix installed &&
    diff <(cd installed && find . ! -type d | sort) <(cd "$usr" && find . ! -type d | sort)
}

it_depends_on_just_the_packages_whose_libraries_it_links() {
  local file name
  for file in "$usr"/bin/* "$usr/$LIBDIR"/{,gpubridge/}*.so; do
    [[ ! -e $file ]] || needed_by "$file"
  done | grep -v gpubridge | sort -u | while read -r name; do
    echo "*/$(basename "$(realpath "$("$CC" -print-file-name="$name")")")"
  done | xargs -d '\n' dpkg --search | grep -E "^[^:]+:$(dpkg --print-architecture): " |
    cut -d : -f 1 | sort -u >linked
  grep cyaml linked && diff linked <(field Depends | tr , '\n' | awk '{ print $1 }' | sort -u)
}

it_asks_for_a_compiler_and_has_the_loader_told_of_the_library() {
  [[ $(field Recommends) == *c-compiler* ]] && grep -r ldconfig unpacked/DEBIAN &&
    grep "^libgpubridge ${VERSION%%.*} gpubridge" unpacked/DEBIAN/shlibs
}

its_files_build_and_run_an_application() {
  "$CMAKE" -S "$consumer" -B app -DCMAKE_PREFIX_PATH="$usr" && "$CMAKE" --build app &&
    consumers_work app && loads_plugins_from "$usr/$LIBDIR/gpubridge" app/shared &&
    [[ ! -e $BUILD/bin/gpubridge || $("$usr/bin/gpubridge" kernels) == *saxpy* ]]
}

run_tests \
  cpack_makes_a_package_for_usr \
  every_user_can_read_it_whatever_the_builders_umask \
  it_depends_on_just_the_packages_whose_libraries_it_links \
  only_a_second_package_depends_on_libnats \
  together_they_have_what_an_install_has \
  it_asks_for_a_compiler_and_has_the_loader_told_of_the_library \
  its_files_build_and_run_an_application
