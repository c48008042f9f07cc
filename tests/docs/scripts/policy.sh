# shellcheck shell=bash
refusal_of() { printf '%b\n' "$1" >policy.yaml && { gpubridge policy policy.yaml 2>&1 || true; }; }
shown errors "$(
  refusal_of 'memory:\n  pool_limt: 1GiB' | sed 's/^gpubridge: //'
  refusal_of 'prefer_gpu: flase' | sed 's/^gpubridge: //'
)"
