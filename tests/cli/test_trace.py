"""`gpubridge run --trace`."""

import json
import resource
from pathlib import Path

import numpy
from command import PROGRAM_WITH_EXTRAS, CommandTest

SAXPY = "run saxpy a=2 x=x.npy y=x.npy --save y=out.npy"


def spans_in(path):
    return [event for event in json.loads(Path(path).read_text()) if event["ph"] == "X"]


class Trace(CommandTest):
    def setUp(self):
        super().setUp()
        numpy.save("x.npy", numpy.ones(100, "f4"))

    def test_a_run_is_traced_whatever_the_policy_samples(self):
        Path("cpu.yaml").write_text("{backends: [cpu], trace: {sample_rate: 0%}}\n")
        self.output(f"{SAXPY} --trace t.json")
        kernels = [span for span in spans_in("t.json") if span["cat"] == "kernel"]
        self.assertEqual([span["args"]["status"] for span in kernels], ["GB_OK"])
        self.assertIn("saxpy", kernels[0]["name"])

    def test_a_launch_that_times_out_is_in_the_trace(self):
        self.program = PROGRAM_WITH_EXTRAS
        self.fails("run stall --global 1 out=zeros:1 --timeout 20ms --trace t.json")
        statuses = [span["args"]["status"] for span in spans_in("t.json")]
        self.assertIn("GB_ERROR_TIMEOUT", statuses)

    def test_a_path_that_cannot_be_used_is_refused_and_nothing_is_lost(self):
        before = Path("x.npy").read_bytes()
        for path, words in [
            ("no/t.json", "cannot write"),
            ("./x.npy", "would overwrite"),
            ("./out.npy", "would overwrite"),
        ]:
            self.fails(f"{SAXPY} --trace {path}", words, status=2)
        self.assertEqual(Path("x.npy").read_bytes(), before)
        self.assertFalse(Path("out.npy").exists())

    def test_results_are_saved_though_the_trace_does_not_fit(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (700, 700))

        done = self.execute(f"{SAXPY} --trace t.json", 1, preexec_fn=limit)
        self.assertIn(b"t.json", done.stderr)
        self.assertEqual(numpy.load("out.npy").tolist(), [3] * 100)
        self.assertEqual(spans_in("t.json"), [])
