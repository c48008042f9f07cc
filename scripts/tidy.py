#!/usr/bin/env python3
"""Runs clang-tidy on every source that a build folder compiles, but for those that it generates.

Each compilation gets a process of its own. Given several, as it is for one file that two targets
share, the analyzer of clang-tidy 14 keeps pointers to the first one's names, and takes whatever
comes to lie there later for va_start.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple


class Compilation(NamedTuple):
    source: Path
    flags: tuple[str, ...]


def compilations(build: Path) -> list[Compilation]:
    """One for each source and set of flags."""
    found = set()
    for entry in json.loads((build / "compile_commands.json").read_bytes()):
        source = Path(entry["file"])
        words = shlex.split(entry["command"])
        if not source.is_relative_to(build):
            found.add(Compilation(source, tuple(words[1 : words.index("-o")])))
    return sorted(found)


def is_clean(build: Path, compilation: Compilation) -> bool:
    run = subprocess.run(
        ["clang-tidy", "--quiet", compilation.source, "--", *compilation.flags],
        cwd=build,
        env=os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"},  # a tenth faster
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if run.returncode != 0:
        sys.stdout.buffer.write(run.stdout + os.fsencode(f"{compilation.source} is not clean\n"))
    return run.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder that has been built")
    parser.add_argument("sources", type=Path, nargs="*", help="only these files or folders")
    options = parser.parse_args()
    build = options.build.resolve()
    chosen = [
        each
        for each in compilations(build)
        if not options.sources
        or any(each.source.is_relative_to(path.resolve()) for path in options.sources)
    ]
    if not chosen:
        parser.error("that build compiles no such source")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean_count = sum(pool.map(lambda each: is_clean(build, each), chosen))
    print(f"clang-tidy: {clean_count} of {len(chosen)} compilations are clean")
    return 0 if clean_count == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
