# gpubridge-bench's output and exit statuses. Nothing here depends on how fast anything is.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/expect.cmake)

function(expect_field row key pattern)
  string(JSON value GET "${out}" ${row} ${key})
  expect_match("${value}" "${pattern}")
endfunction()

use_policy("backends: [cpu]")

# A prefix chooses rows, and a measured one has every field.
expect_exit(0 ${BENCH} --json startup)
string(JSON count LENGTH "${out}")
expect_match(${count} "^2$")
expect_field(0 name "^startup.time$")
expect_field(1 name "^startup.memory$")
expect_field(1 device "^cpu:0 .")
expect_field(1 unit "^MiB$")
expect_field(1 baseline ".")
foreach(key IN ITEMS value baseline_value speedup)
  expect_field(1 ${key} "^[0-9.]*[1-9]")
endforeach()

# Fewer driver calls than the baseline is a speedup above 1.
expect_exit(0 ${BENCH} pool.trace-driver)
expect_match("${out}" "^name .*\npool.trace-driver +[0-9.]+ +100.000 % +[1-9][0-9.]+ +no pool +cpu:0")

# A row that cannot run says why, and is no failure.
use_policy("devices: {exclude: [vulkan]}")
expect_exit(0 ${BENCH} launch.vulkan --json)
expect_field(0 skipped "vulkan")

if(CUDA_DOUBLE_FOLDER)
  expect_exit(0 ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=${CUDA_DOUBLE_FOLDER}
    ${BENCH} --json saxpy.cuda)
  expect_field(0 skipped "no figure is reported from a test double")
endif()

# A copy of the program first lacks its baseline, and then finds one that miscounts.
file(COPY ${BENCH} DESTINATION ${WORK}/bin)
set(ENV{LD_LIBRARY_PATH} "${LIBRARY_FOLDER}:$ENV{LD_LIBRARY_PATH}")
expect_exit(0 ${WORK}/bin/gpubridge-bench launch.cpu-driven)
expect_match("${out}" "skipped: the baseline [^\n]* was not built")
file(MAKE_DIRECTORY ${WORK}/lib/gpubridge-bench)
file(COPY_FILE ${MISCOUNTING} ${WORK}/lib/gpubridge-bench/direct-starpu-driven.so)
expect_exit(1 ${WORK}/bin/gpubridge-bench --json launch.cpu-driven)
expect_field(0 failed "the baseline's counter is")

# That copy has no Python package, and then passes on what a stand-in for the interpreter reports.
expect_exit(0 ${WORK}/bin/gpubridge-bench --json python.fused)
expect_field(0 skipped "GPUBRIDGE_PYTHON=ON")
file(WRITE ${WORK}/python/stand-in [[#!/bin/sh
[ "$4" != python.fused ] || echo '[{"device": "cpu:0", "value": 2, "baseline_value": 6}]'
]])
file(CHMOD ${WORK}/python/stand-in PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
set(ENV{PYTHON} ${WORK}/python/stand-in)
expect_exit(1 ${WORK}/bin/gpubridge-bench --json python)
expect_field(0 failed "no report")
expect_field(1 speedup "^3$")

expect_exit(0 ${BENCH} --help)
expect_match("${out}" "saxpy.cuda")
expect_exit(2 ${BENCH} lunch)
expect_match("${err}" "starts with `lunch`")
expect_exit(2 ${BENCH} --jsno)
expect_exit(2 ${BENCH} pool startup)
use_policy("cpu: {treads: 1}")
expect_exit(2 ${BENCH} startup)
expect_match("${err}" "treads")
