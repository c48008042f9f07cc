# shellcheck shell=bash
make_solver
example run
says "Resources of "
