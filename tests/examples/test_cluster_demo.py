"""scripts/cluster-demo, with the programs of this build."""

import os
import re
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
SCRIPT = HERE.parents[1] / "scripts/cluster-demo"
PROGRAMS = Path(os.environ["EXAMPLES"])


def members_of(session):
    """The names of its processes, less those that have ended."""
    names = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = path.read_text().rpartition(")")
        except OSError:
            continue
        state, _, _, its_session = rest.split()[:4]
        if int(its_session) == session and state != "Z":
            names.append(name)
    return names


class Demo(unittest.TestCase):
    def start(self, programs=PROGRAMS):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="a demo ")))
        settings = {"TMPDIR": str(self.scratch), "GPUBRIDGE_POLICY": str(HERE / "cpu.yaml")}
        demo = subprocess.Popen(
            ["env", "--default-signal=INT", SCRIPT, "--programs", programs],
            env=os.environ | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.enterContext(demo)
        self.addCleanup(demo.terminate)
        return demo

    def finish(self, demo, status):
        printed = demo.stdout.read()
        self.assertEqual(demo.wait(), status, printed)
        deadline = time.monotonic() + 60
        while members_of(demo.pid):  # one that was killed may take a moment to go
            self.assertLess(time.monotonic(), deadline, members_of(demo.pid))
            time.sleep(0.01)
        self.assertEqual(list(self.scratch.iterdir()), [])
        return printed

    def test_a_worker_is_killed_under_load_and_the_totals_are_right(self):
        before, victim, after = re.split(r"kill -KILL \d+ +# (\w+)", self.finish(self.start(), 0))
        survivor = {"alpha": "beta", "beta": "alpha"}[victim]
        self.assertIn(f"launches run on {victim}", before)
        self.assertIn(f"launches run on {survivor}", after)
        cents, messages = re.search(r"balances are right: (\d+) cents, after (\d+)", after).groups()
        rounds = int(re.search(r"sums are right, after (\d+) remote", after)[1])
        self.assertEqual((int(cents), int(messages)), (rounds * 20000, rounds * 4000))

    def start_with_client(self, commands):
        programs = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (programs / "gpubridge").symlink_to(PROGRAMS / "gpubridge")
        (programs / "branch").write_text(f"#!/bin/sh\n{commands}\n")
        (programs / "branch").chmod(0o700)
        return self.start(programs)

    def test_ctrl_c_leaves_nothing_behind(self):
        demo = self.start_with_client("echo waiting; sleep 600")
        self.assertTrue(any("waiting" in line for line in demo.stdout))
        self.assertGreaterEqual(len(members_of(demo.pid)), 5)
        os.killpg(demo.pid, signal.SIGINT)
        self.assertNotIn("went by", self.finish(demo, 1))

    def test_accounts_that_have_too_much_fail_it(self):
        branch = f'"{PROGRAMS}/branch" "$1"'
        demo = self.start_with_client(f"echo | {branch} >/dev/null; exec {branch}")
        printed = self.finish(demo, 1)
        self.assertRegex(printed, r"account \d+ has \d+ cents, not \d+")
        self.assertIn("the totals are not right", printed)
