"""The Python programs in examples/, and the benchmark's command line. Nothing here is timed."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="the sanitizer makes interpreters slow to start, and other tests reach the same code",
)


def run(program, *args, status=0, **environment):
    command = [sys.executable, "-B", ROOT / program, *args]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status, done.stderr
    return done.stdout if status != 2 else done.stderr


def test_mandelbrot_is_solid_along_its_axis():
    rows = run("examples/mandelbrot.py", "cpu").splitlines()
    assert len(rows) == 25
    assert rows[12].startswith("@" * 68) and "@" not in rows[12][69:] + rows[0]


def test_pi_is_near():
    estimate = float(run("examples/pi.py", "4000000").split()[-1])
    assert estimate == pytest.approx(math.pi, abs=0.005)


def test_similar_ranks_lines(tmp_path):
    text = tmp_path / "lines.txt"
    text.write_text("a red fox\r\n\r\nthe pipeline stalls\r\nan empty pool\r\n", "utf-16")
    found = run("examples/similar.py", text, "stalled pipelines").splitlines()
    assert len(found) == 3 and found[0].endswith("  the pipeline stalls")


def test_the_benchmark_skips_a_row_with_no_baseline_and_refuses_bad_input(tmp_path):
    (tmp_path / "pyopencl.py").write_text("raise ImportError('not here')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    (row,) = json.loads(run("bench/python", "--json", "python.launch", PYTHONPATH=path))
    assert row["name"] == "python.launch" and "PyOpenCL" in row["skipped"]
    assert "`lunch`" in run("bench/python", "lunch", status=2)
    policy = tmp_path / "policy.yaml"
    policy.write_text("cpu: {treads: 1}")
    assert "treads" in run("bench/python", status=2, GPUBRIDGE_POLICY=str(policy))


def test_the_fused_row_reports_right_results_and_fails_wrong_ones(run_python):
    script = f"""
        import sys
        sys.dont_write_bytecode = True
        sys.path.insert(0, {str(ROOT / "bench/python")!r})
        import fused, harness
        fused.OPTIONS = fused.BLOCK
        harness.MAX_ROUNDS, harness.SURE_TURN_SECONDS = 1, 0
        print(fused.measure().device[:5])
        fused.SERIES[0] *= 1.001
        try:
            fused.measure()
        except harness.Failed as failure:
            print(failure)
    """
    assert run_python(script).startswith("cpu:0\nNumPy prices option")
