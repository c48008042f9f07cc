# shellcheck shell=bash
if [[ -e $BUILD/bin/gpubridge-bench ]]; then
  # The real program, narrowed to a row that needs no time: one for a GPU that is hidden.
  mkdir -p build/bin
  ln -s "$SOURCE/scripts" .
  cat >build/bin/gpubridge-bench <<'END'
#!/bin/sh
CUDA_VISIBLE_DEVICES= exec "$BUILD/bin/gpubridge-bench" ${1:+"$1"} "${2:-replay}.cuda"
END
  chmod +x build/bin/gpubridge-bench
  example rows
  says '"launch.cuda"'
  example chart
  grep -q replay.cuda chart.svg
else
  skip "GPUBRIDGE_BENCH is off" rows chart
fi
