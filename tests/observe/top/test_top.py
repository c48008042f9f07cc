"""`gpubridge top`, through pipes and on a terminal."""

import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

from command import PROGRAM, PROGRAM_WITH_EXTRAS, CommandTest
from screen import ENTER, HOME, LEAVE, PATIENCE_S, Screen, width


class TopTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.environment.update(TERM="xterm", LC_ALL="C.UTF-8", NO_COLOR="")

    def start(self, words, **options):
        process = subprocess.Popen(words, env=self.environment, **options)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def watch(self, line=""):
        """A function that gives the next frame, as JSON, for which a condition holds."""
        words = [self.program, "top", "--json", "--interval", "50ms", *line.split()]
        top = self.start(words, stdout=subprocess.PIPE)

        def until(condition):
            deadline = time.monotonic() + PATIENCE_S
            while not condition(frame := json.loads(top.stdout.readline().decode("ascii"))):
                self.assertLess(time.monotonic(), deadline, frame)
            return frame

        return until

    def open_screen(self, line="", **size):
        screen = Screen([self.program, "top", *line.split()], self.environment, **size)
        self.addCleanup(screen.close)
        return screen


class RealMachine(TopTest):
    def setUp(self):
        super().setUp()
        self.ledger = "top-test-" + os.urandom(8).hex()
        self.file = Path(f"/dev/shm/gpubridge-u{os.geteuid()}-{self.ledger}")
        self.addCleanup(self.file.unlink, missing_ok=True)
        Path("member.yaml").write_text(
            f"backends: [cpu]\nsharing: {{ledger: {{name: {self.ledger}}}, tenant: batch}}\n"
            "tenants: [{name: batch, weight: 3, priority: low}]\n"
        )

    def test_it_follows_a_ledger_from_before_it_exists_until_its_member_dies(self):
        until = self.watch("--policy member.yaml")
        frame = until(lambda frame: True)
        self.assertEqual(frame["ledger"], {"name": self.ledger, "error": None, "entries": []})
        self.assertFalse(self.file.exists())

        line = "a\nb run stall --global 1 out=zeros:1024 --policy member.yaml"
        member = self.start(line.split(" "), executable=PROGRAM_WITH_EXTRAS)
        frame = until(
            lambda f: any(e["running"] and e["share"] == 0 for e in f["ledger"]["entries"])
        )
        (entry,) = frame["ledger"]["entries"]
        wanted = dict(
            member=0, process_id=member.pid, program="a?b", tenant="batch", device="cpu:0"
        )
        wanted.update(priority="low", weight=3, memory_bytes=4096)
        self.assertEqual({key: entry[key] for key in wanted}, wanted)
        member.kill()
        until(lambda frame: not frame["ledger"]["entries"])

    def test_it_sees_a_busy_process_that_knows_nothing_of_it(self):
        spin = r"open('/proc/self/comm', 'wb', 0).write(b'x)\n\x1b[2J\xff')" + "\nwhile 1: pass"
        busy = self.start([sys.executable, "-IS", "-c", spin])
        wanted = busy.pid, "x)\n\x1b[2J\ufffd"
        frame = self.watch()(
            lambda frame: any(
                (each["process_id"], each["program"]) == wanted and each["share"] > 0
                for each in frame["devices"][0]["processes"] or []
            )
        )
        self.assertIsNone(frame["ledger"])
        cpu = frame["devices"][0]
        self.assertTrue(0 < cpu["used_memory_bytes"] < cpu["memory_bytes"], cpu)

    def test_a_command_that_is_stuck_says_so_while_it_still_runs(self):
        Path("cpu.yaml").write_text("backends: [cpu]\nstalls: {time: 10ms}\n")
        words = [PROGRAM_WITH_EXTRAS, "run", "stall", "--global", "1", "out=zeros:1"]
        stuck = self.start(words, stderr=subprocess.PIPE)
        self.assertTrue(select.select([stuck.stderr], [], [], PATIENCE_S)[0])
        self.assertIn(b"stall 1: ", stuck.stderr.readline())

    def test_bad_input_is_refused(self):
        for line, *words in [
            ("--interval 1", "--interval"),
            ("--interval 1ms", "50ms to 1h"),
            ("--count 0", "--count"),
            ("--count -1", "--count"),
            ("--count 2 --once", "only one"),
            ("--ledger ../x", "--ledger", "no path"),
            ("--device cpu", "does not take"),
            ("cpu", "does not take"),
        ]:
            with self.subTest(line):
                self.refuses("top " + line, *words)
        self.file.touch(0o600)
        self.fails(f"top --ledger {self.ledger}", str(self.file), "damaged")
        with open("/dev/full", "wb") as full:
            self.fails("top --interval 50ms", "standard output", stdout=full)

    def test_every_way_out_leaves_the_terminal_as_it_was(self):
        ways = [(b"q", 0), (b"\x03", 0), (signal.SIGTERM, 0), (signal.SIGHUP, -signal.SIGHUP)]
        screens = [self.open_screen("--interval 1h") for _ in ways]
        for screen, (way, code) in zip(screens, ways, strict=True):
            with self.subTest(way):
                screen.await_output(HOME)
                self.assertTrue(screen.output.startswith(ENTER))
                self.assertNotEqual(screen.modes(), screen.found_modes)
                if isinstance(way, bytes):
                    screen.press(way)
                else:
                    os.kill(screen.job, way)
                self.assertEqual(screen.await_exit(), code)
                screen.await_output(LEAVE)
                self.assertEqual(screen.modes(), screen.found_modes)

    def test_it_draws_again_at_once_when_resized(self):
        screen = self.open_screen("--interval 1h")
        screen.await_output(HOME)
        screen.resize(5, 5)
        screen.await_output("gpub…".encode())

    def test_it_gives_the_terminal_back_while_it_is_suspended(self):
        screen = self.open_screen("--interval 1h")
        for turn in 1, 2:
            screen.await_output(ENTER, turn)
            self.assertNotEqual(screen.modes(), screen.found_modes)
            screen.press(b"\x1a")
            self.assertTrue(os.WIFSTOPPED(screen.next_report()))
            screen.await_output(LEAVE, turn)
            self.assertEqual(screen.modes(), screen.found_modes)
            os.kill(screen.job, signal.SIGCONT)


class MadeUpMachine(TopTest):
    program = os.environ["GPUBRIDGE_PROGRAM_WITH_MACHINE"]

    def setUp(self):
        super().setUp()
        Path("cpu.yaml").write_text("backends: [sim, cpu]\nsharing: {ledger: {name: made-up}}\n")
        Path("libnvidia-ml.so.1").symlink_to(os.environ["GPUBRIDGE_MOCK_NVML"])
        self.environment["LD_LIBRARY_PATH"] = os.getcwd()

    def assert_text(self, lines):
        self.assertNotRegex("".join(lines), "[\x00-\x1f\x7f-\x9f\u200f]")

    def test_json_has_figures_names_and_nulls(self):
        def is_steady(frame):
            shares = {each["process_id"]: each["share"] for each in frame["ledger"]["entries"]}
            shares[104] *= cores
            is_read = frame["devices"][1]["processes"]
            return is_read and all(abs(shares[100 + n] - n / 10) < 0.03 for n in (1, 2, 3, 4))

        Path("real.yaml").write_text("backends: [cpu]\n")
        devices = self.execute("devices --json --policy real.yaml", executable=PROGRAM)
        cores = json.loads(devices.stdout)["devices"][0]["compute_units"]
        frame = self.watch()(is_steady)
        _, sensed, unsensed = frame["devices"]
        wanted = dict(
            load=0.7, used_memory_bytes=3 << 30, temperature_celsius=61, power_watts=250.5
        )
        self.assertEqual({key: sensed[key] for key in wanted}, wanted)
        self.assertEqual(
            sensed["processes"][0],
            {"process_id": 5000001, "program": None, "share": 0.65, "memory_bytes": 3 << 29},
        )
        self.assertEqual([unsensed[key] for key in [*wanted, "processes"]], [None] * 5)
        entries = sorted(frame["ledger"]["entries"], key=lambda each: each["member"])
        self.assertEqual(
            [each["tenant"] for each in entries],
            [
                "描画" * 3,
                'a\nb\x1b[31m"\\',
                "\ufffd\x9b" + "\ufffd" * 5 + "|\ufffd\ufffd",
                "e\u0301\u200f🚀",
                "%s%n",
            ],
        )
        self.assertEqual((entries[4]["device"], entries[4]["share"]), (None, None))

    def test_plain_frames_are_text_in_columns_and_open_no_card(self):
        with open("cpu.yaml", "a") as policy:
            policy.write(
                "memory: {initial_pool: 1MiB}\nkeep_warm: {devices: [gpu], memory: 1MiB}\n"
            )
            policy.write("monitor: {enabled: true, file: theirs.jsonl}\n")
        text = self.output("top --count 2 --interval 50ms")
        self.assertEqual(sorted(os.listdir()), ["cpu.yaml", "libnvidia-ml.so.1"])
        self.assertEqual(len(re.findall("^gpubridge top", text, re.M)), 2)
        self.assertRegex(text, r"sim:1 +Un\S+sensed +good +\? +\?/[\d.]+ .iB +\? +\?\n")
        self.assertRegex(
            text, r"sim:0 +101 +member +描画描画描画 +low +7 +[\d.]+% +5.0 MiB +waiting"
        )
        for name in r'a\x0ab\x1b[31m"', "???????|??", "e\u0301?🚀", "%s%n", "unknown on sim:1":
            self.assertIn(name, text)
        lines = text.split("\n")
        self.assert_text(lines)
        members = [line for line in lines if " member " in line]
        self.assertEqual(len(members), 10)
        self.assertEqual(len({width(line[: line.index(" 5.0 MiB")]) for line in members}), 1)

    def test_the_live_view_fits_any_size(self):
        screen = self.open_screen("--interval 50ms")
        sensed = r"sim:0 +Sensed +good +70% +█{7}░{3} +▆{2,} +3.0/8.0 GiB +61 C +250 W"
        user = r"sim:0 +5000001 +65.0% +1.5 GiB +\?"
        screen.await_frame(lambda lines: re.search(f"(?s){sensed}.*{user}", "\n".join(lines)))
        self.assertIn(b"\x1b[1mDEVICE\x1b[m", screen.output)
        for columns, rows, words in [
            (80, 24, "HISTORY.*POWER.*WEIGHT.*STATE.*5000002"),
            (41, 14, r"Ledger made-up \(\d of 5\).*TENANT.*5000001"),
            (20, 4, "DEVICE +LOAD.*sim:0 +70%"),
            (1, 1, "^…$"),
        ]:
            self.assert_text(self.fit(screen, columns, rows, words))

    def fit(self, screen, columns, rows, words):
        screen.resize(columns, rows)
        return screen.await_frame(
            lambda lines: max(map(width, lines)) <= columns
            and len(lines) <= rows
            and re.search(words, " ".join(lines))
        )

    def test_it_does_without_colour_and_unicode(self):
        self.environment.update(NO_COLOR="1", LC_ALL="C")
        screen = self.open_screen("--interval 50ms")
        screen.await_frame(lambda lines: any("70%  #######..." in line for line in lines))
        self.assertTrue(screen.output.isascii())
        self.assertNotRegex(screen.output, rb"\x1b\[\d*m")

    def test_a_terminal_gets_plain_frames_when_asked_or_when_it_is_dumb(self):
        once = self.open_screen("--once --interval 50ms", columns=50, rows=3)
        self.environment["TERM"] = "dumb"
        for screen in once, self.open_screen("--interval 50ms", columns=50):
            screen.await_output(b"Processes")
            lines = screen.output.partition(b"Processes")[0].decode().split("\r\n")
            self.assert_text(lines)
            self.assertIn(max(map(width, lines)), range(40, 51))
        self.assertEqual(once.await_exit(), 0)
