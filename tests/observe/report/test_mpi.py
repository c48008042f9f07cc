"""Two real ranks under Open MPI's mpirun, on this host alone."""

import json
import os
import subprocess
from pathlib import Path

from reading import ReportTest

LOCAL = {
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "HWLOC_COMPONENTS": "-gl,-opencl",
}


class TwoRanks(ReportTest):
    def job(self, mode, stall_time):
        Path("cpu.yaml").write_text(
            "backends: [cpu]\n"
            "monitor: {enabled: true, interval: 50ms, file: run.jsonl}\n"
            f"stalls: {{time: {stall_time}, stacks: true}}\n"
        )
        launch = [os.environ["GPUBRIDGE_MPIRUN"], "--allow-run-as-root", "--oversubscribe"]
        launch += ["--bind-to", "none", "--timeout", "120", "--host", "localhost:2", "-n", "2"]
        done = subprocess.run(
            [*launch, os.environ["GPUBRIDGE_MPI_PROGRAM"], mode],
            env={**self.environment, **LOCAL, "TMPDIR": self.environment["XDG_CACHE_HOME"]},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        paths = sorted(Path().glob("*.jsonl"))
        self.assertEqual([path.name for path in paths], ["run.rank0.jsonl", "run.rank1.jsonl"])
        headers = [json.loads(path.read_text().splitlines()[0]) for path in paths]
        self.assertEqual([(each["rank"], each["ranks"]) for each in headers], [(0, 2), (1, 2)])
        self.assertNotEqual(headers[0]["pid"], headers[1]["pid"])
        return self.report(*paths)

    def test_ranks_that_wait_on_each_other_are_named_and_their_stacks_merged(self):
        page = self.job("deadlock", "150ms")
        self.assertEqual(next(iter(page.problems)), "Ranks 0-1 were waiting on each other")
        self.assertIn("ranks 0-1", page.problems["Stalled on activity 'halo exchange'"])
        self.assertEqual(page.calls("receive_then_send"), ["ranks 0-1"])
        self.assertEqual(page.calls("MPI_Recv") + page.calls("PMPI_Recv"), ["ranks 0-1"])

    def test_a_healthy_job_raises_nothing(self):
        page = self.job("healthy", "100s")
        # What else runs in this cgroup can make these two true.
        machine = {"The CPU quota throttled the process", "Memory came near its limit"}
        if len(os.sched_getaffinity(0)) == 1:
            machine.add("Too many ranks share the same cores")
        self.assertEqual(set(page.problems) - machine, set())
        self.assertIn("rank 1", page.chart("CPU used").text)
