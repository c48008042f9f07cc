# shellcheck shell=bash
# Tuning takes minutes on a software device, so the CPU, which has nothing to measure, stands in for
# the card.
gpubridge() { command gpubridge "${@/#cuda/cpu}"; }
example commands
