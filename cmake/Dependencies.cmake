# Finds what the build cannot do without. One message names all that is missing.
set(missing "")

# pkg_check_modules(PREFIX module), for a module that Debian has in `package`.
macro(gpubridge_require package prefix module)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${prefix} QUIET IMPORTED_TARGET GLOBAL ${module})
  endif()
  if(NOT ${prefix}_FOUND)
    list(APPEND missing ${package})
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  list(APPEND missing pkg-config)
endif()

gpubridge_require(libcyaml-dev GPUBRIDGE_CYAML libcyaml)
gpubridge_require(libyaml-dev GPUBRIDGE_YAML yaml-0.1)
# xxHash is compiled in from its header, so the library does not need it at run time.
gpubridge_require(libxxhash-dev XXHASH libxxhash>=0.8)
if(GPUBRIDGE_CLI OR GPUBRIDGE_BENCH)
  gpubridge_require(libcjson-dev CJSON libcjson)
endif()
if(GPUBRIDGE_TESTS)
  gpubridge_require(libcmocka-dev CMOCKA cmocka)
endif()
if(GPUBRIDGE_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND)
    list(APPEND missing python3-dev)
  endif()
endif()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "libgpubridge needs packages that were not found. On Debian and Ubuntu:\n"
    "  sudo apt install ${missing}\n")
endif()
set(yaml_libraries PkgConfig::GPUBRIDGE_CYAML PkgConfig::GPUBRIDGE_YAML)
