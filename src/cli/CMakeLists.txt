# A subproject may do without, until gpubridge_add_kernels asks for the command.
pkg_check_modules(CJSON QUIET IMPORTED_TARGET GLOBAL libcjson)
if(NOT CJSON_FOUND)
  return()
endif()

# An object library, so that the tests can also link the program with kernels of their own.
add_library(gpubridge_cli_objects OBJECT argument.c compile.c complete.c devices.c fence.c input.c
  keep.c kernels.c log.c main.c npy.c number.c output.c request.c run.c selftest.c subcommands.c
  trace.c tune.c unit.c
  module/cpu.c module/header.c module/module.c module/registration.c module/targets.c module/types.c)
target_sources(gpubridge_cli_objects PRIVATE report/charts.c report/events.c report/job.c
  report/outliers.c report/page.c report/problems.c report/rank.c report/read.c report/report.c
  report/series.c report/stacks.c report/stalls.c report/svg.c report/tables.c report/words.c)
gpubridge_embed(gpubridge_cli_objects report_style report/page.css)
target_sources(gpubridge_cli_objects PRIVATE top/frame.c top/json.c top/name.c top/table.c
  top/terminal.c top/top.c top/view.c)
target_sources(gpubridge_cli_objects PRIVATE cluster/connect.c cluster/serve.c cluster/workers.c)
gpubridge_target_defaults(gpubridge_cli_objects)
target_include_directories(gpubridge_cli_objects PRIVATE .)
target_link_libraries(gpubridge_cli_objects PUBLIC PkgConfig::CJSON m ${CMAKE_DL_LIBS})

add_executable(gpubridge_cli)
gpubridge_target_defaults(gpubridge_cli)
set_target_properties(gpubridge_cli PROPERTIES OUTPUT_NAME gpubridge EXPORT_NAME command)
target_link_libraries(gpubridge_cli PRIVATE gpubridge_cli_objects gpubridge)
if(TARGET gpubridge_cluster)
  add_dependencies(gpubridge_cli gpubridge_cluster) # which it loads for --nats
endif()
add_executable(gpubridge::command ALIAS gpubridge_cli)

configure_file(gpubridge.1.in ${PROJECT_BINARY_DIR}/man/man1/gpubridge.1 @ONLY)
