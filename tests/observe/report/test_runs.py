"""From a real run's files to the page."""

import json
import subprocess
import time
from pathlib import Path

from command import PROGRAM_WITH_EXTRAS
from reading import ReportTest

PATIENCE_S = 60


class RealRuns(ReportTest):
    def stick_and_kill(self, deadline):
        """Gives the record of the kernel's stall."""
        report = Path("run.jsonl")
        report.write_text("")
        words = [PROGRAM_WITH_EXTRAS, "run", "stall", "--global", "1", "out=zeros:1"]
        with subprocess.Popen(words, env=self.environment, stderr=subprocess.DEVNULL) as stuck:
            try:
                while stuck.poll() is None and time.monotonic() < deadline:
                    for record in map(json.loads, report.read_text().split("\n")[:-1]):
                        if record["type"] == "stall" and record["waits"][0]["kind"] == "kernel":
                            return record
                    time.sleep(0.005)
            finally:
                stuck.kill()
        self.fail("no stall was reported: " + report.read_text())

    def test_a_stuck_kernel_is_named_with_its_stack_after_the_process_is_killed(self):
        Path("cpu.yaml").write_text(
            "backends: [cpu]\n"
            "monitor: {enabled: true, file: run.jsonl}\n"
            "stalls: {time: 50ms, stacks: true}\n"
        )
        # On a loaded machine the stall can come before the kernel's thread is in its function.
        deadline = time.monotonic() + PATIENCE_S
        while '"function": "stall"' not in json.dumps(self.stick_and_kill(deadline)):
            pass
        page = self.report("run.jsonl")
        self.assertRegex(
            page.problems["Stalled on kernel 'stall'"],
            "had not ended.*kernel 'stall' is running on cpu:0",
        )
        self.assertIn("The report was cut short", page.problems)
        frames = [each.text.partition("+")[0] for each in page.root.all("li")]
        self.assertIn("stall test-cli-extras", frames)

    def test_looking_into_a_failed_run_leaves_its_files_alone(self):
        Path("cpu.yaml").write_text(
            "backends: [cpu]\n"
            "trace: {file: trace.json}\n"
            "monitor: {enabled: true, file: run.jsonl}\n"
        )
        self.output("run saxpy a=2 x=zeros:4 y=zeros:4")
        files = {name: Path(name).read_text() for name in ("run.jsonl", "run.txt", "trace.json")}
        self.assertIn("saxpy", files["trace.json"])
        for line in "devices", "kernels saxpy", "tune --show":
            self.output(line)
            self.assertEqual({name: Path(name).read_text() for name in files}, files, line)
