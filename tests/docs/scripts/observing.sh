# shellcheck shell=bash
make_solver
example run
says "Resources of "
grep -q saxpy trace.json
[[ -s run.html ]]
