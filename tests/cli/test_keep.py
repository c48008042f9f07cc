"""`gpubridge keep`, on the CPU and on simulated devices."""

import signal
import subprocess
from pathlib import Path

from command import PROGRAM_WITH_EXTRAS, CommandTest


class KeepTest(CommandTest):
    def until(self, line, words, stop=signal.SIGTERM, status=0):
        """Runs until a line has `words`, then sends `stop`. Gives that line, and the later ones."""
        with subprocess.Popen(
            [self.program, "keep", *line.split()],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                found = next((text for text in process.stdout if words in text), "")
            finally:
                process.send_signal(stop)
            rest, errors = process.stdout.read(), process.stderr.read()
        self.assertIn(words, found, errors)
        self.assertEqual(process.returncode, status, errors)
        self.assertEqual(errors.count("\n"), 1 if status else 0, errors)
        return found, rest + errors


class Keep(KeepTest):
    def test_it_keeps_a_device_warm_until_either_signal(self):
        for stop in signal.SIGINT, signal.SIGTERM:
            warm, rest = self.until(
                "--device cpu --memory 3MiB --interval 250ms --threshold 100%", "warm:", stop
            )
            self.assertRegex(warm, r"cpu:0 +warm: holding 3 MiB, with a kernel every 0.25 s")
            self.assertRegex(rest, r"cpu:0 +off: [1-9]\d* kernels? (was|were) run")

    def test_it_ends_by_itself_after_the_duration(self):
        self.assertRegex(self.output("keep --device cpu --duration 1ms"), r"cpu:0 +off: ")

    def test_the_policy_gives_what_the_options_do_not(self):
        Path("keep.yaml").write_text(
            "backends: [cpu]\nsharing: {busy_threshold: 100%}\n"
            "keep_warm: {devices: [cpu], memory: 5MiB, interval: 2s}\n"
        )
        warm, _ = self.until("--policy keep.yaml --interval 3s", "warm:")
        self.assertIn("holding 5 MiB, with a kernel every 3 s", warm)

    def test_with_no_gpu_it_fails_unless_a_device_is_named(self):
        self.fails("keep", "gpu", "--device")

    def test_bad_input_is_refused(self):
        for line, *words in [
            ("--threshold 101%", "--threshold", "0% to 100%"),
            ("--threshold -1%", "--threshold"),
            ("--memory lots", "--memory", "512MiB"),
            ("--memory 1'#", "--memory", "1'#"),
            ("--interval 0s", "--interval", "1ms"),
            ("--duration soon", "--duration"),
            ("--device cdu", "cdu"),
            ("--device cpu --memory 1000TiB", "cannot keep"),
            ("--json", "does not take"),
            ("cpu", "does not take"),
        ]:
            with self.subTest(line):
                self.refuses("keep " + line, *words)


class KeepSimulated(KeepTest):
    program = PROGRAM_WITH_EXTRAS

    def setUp(self):
        super().setUp()
        Path("cpu.yaml").write_text("backends: [sound, faulty, cpu]\n")
        self.environment["SIMULATE_DEVICES"] = "1"

    def test_it_says_why_nothing_happens_without_a_sensor(self):
        unknown, rest = self.until("--memory 1MiB", "load unknown")
        self.assertRegex(unknown, "sound:0 .*100%")
        self.assertIn("0 kernels", rest)

    def test_a_device_whose_kernels_fail_gives_a_failure(self):
        _, rest = self.until("--device faulty --threshold 100%", "failed", status=1)
        self.assertIn("faulty:0 could not be kept warm: simulated fault", rest)
