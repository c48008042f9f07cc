# shellcheck shell=bash
cp "$BUILD/blocks/ahead-of-time/scale.cl" .
example debug 1
