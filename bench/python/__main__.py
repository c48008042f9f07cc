"""The benchmarks of the Python package, with the command line and output of gpubridge-bench."""

from __future__ import annotations

import argparse
import importlib
import json
import multiprocessing
import os
import signal
import sys
from dataclasses import dataclass
from multiprocessing.connection import Connection

EXIT_FAILED = 1
EXIT_REFUSED = 2
ROW_LIMIT_SECONDS = 140  # far beyond any row's own time: it only ends one that hangs

Result = dict[str, object]


@dataclass(frozen=True)
class Row:
    name: str
    module: str  # with a function measure(), which gives harness.Figures
    baseline: str
    unit: str  # always one in which less is better


ROWS = [
    Row("python.launch", "launch", "PyOpenCL on PoCL", "us"),
    Row("python.fused", "fused", "NumPy, in blocks", "ms"),
    Row("python.tell", "tell", "the same from C", "ms"),
]


def measure(row: Row) -> Result:
    try:
        import harness

        import gpubridge as gb
    except ImportError as error:
        return {"skipped": f"{sys.executable} cannot import the package: {error}"}
    try:
        figures = importlib.import_module(row.module).measure()
    except (harness.Skipped, MemoryError, gb.OutOfMemoryError) as error:
        return {"skipped": str(error) or "there is too little memory"}
    except (harness.Failed, gb.Error) as error:
        return {"failed": str(error)}
    return {
        "device": figures.device,
        "unit": row.unit,
        "value": figures.value,
        "baseline": row.baseline,
        "baseline_value": figures.baseline_value,
        "speedup": figures.baseline_value / figures.value,
    }


def run_child(row: Row, parent: Connection) -> None:
    os.dup2(2, 1)  # what a driver prints must not land in the report
    signal.alarm(ROW_LIMIT_SECONDS)
    parent.send(measure(row))


def run_row(row: Row) -> Result:
    """Runs it in a process of its own, so that no row inherits another's threads or crash."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=run_child, args=(row, sender))
    child.start()
    sender.close()
    child.join()
    if child.exitcode != 0:
        return {"name": row.name, "failed": f"its process ended with status {child.exitcode}"}
    return {"name": row.name, **receiver.recv()}


def format_row(result: Result) -> str:
    for outcome in ("skipped", "failed"):
        if outcome in result:
            return f"{result['name']:26} {outcome}: {result[outcome]}"
    return (
        "{name:26} {value:10.3f} {baseline_value:10.3f} {unit:4} {speedup:8.2f}  {baseline:32} "
        "{device}".format_map(result)
    )


def policy_problem() -> str | None:
    try:
        import harness

        import gpubridge as gb
    except ImportError:
        return None  # each row says so
    try:
        harness.load_policy().check()
    except gb.Error as error:
        return str(error)
    return None


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python bench/python",
        description="Runs the benchmarks whose names start with PREFIX, or all of them:\n"
        + "\n".join(f"  {row.name:26} against {row.baseline}" for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    parser.add_argument("prefix", metavar="PREFIX", nargs="?", default="")
    options = parser.parse_args()
    chosen = [row for row in ROWS if row.name.startswith(options.prefix)]
    if not chosen:
        parser.error(f"no benchmark's name starts with `{options.prefix}`")
    if problem := policy_problem():
        print(f"{parser.prog}: {problem}", file=sys.stderr)
        return EXIT_REFUSED

    if not options.json:
        print(
            f"{'name':26} {'gpubridge':>10} {'baseline':>10} unit  speedup  {'against':32} device"
        )
    results = []
    for row in chosen:
        results.append(run_row(row))
        if not options.json:
            print(format_row(results[-1]), flush=True)
    if options.json:
        print(json.dumps(results, indent=2))
    return EXIT_FAILED if any("failed" in result for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
