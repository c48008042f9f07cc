"""The command line, and every subcommand but `run`."""

import json
from pathlib import Path

from command import PROGRAM_WITH_EXTRAS, CommandTest


class CommandLine(CommandTest):
    def test_help_and_version_go_to_standard_output(self):
        for line in ("--help", "-h", "run --help"):
            self.assertIn("--save PARAM=FILE", self.output(line))
        self.assertRegex(self.output("--version"), r"^gpubridge \d+\.\d+\.\d+\n$")

    def test_mistakes_are_refused_by_name(self):
        self.refuses("", "Usage")
        self.refuses("device", "'device' is not a command")
        self.refuses("devices --jsno", "--jsno is not an option")
        self.refuses("devices --js", "write --json")
        self.refuses("devices -xy", "-xy is not an option")
        self.refuses("devices cpu", "'cpu'")
        self.refuses("kernels --json", "`kernels` does not take --json")
        self.refuses("selftest --device", "--device needs a value")
        self.refuses("selftest --device cpu --device=gpu", "--device is given twice")

    def test_options_may_stand_anywhere(self):
        self.environment["POSIXLY_CORRECT"] = "1"
        self.assertIn(
            "ran on cpu:0",
            self.output("--device cpu run sum x=zeros:1 --policy=cpu.yaml -- out=zeros:1"),
        )

    def test_output_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "wb") as full:
            self.fails("kernels", "standard output", stdout=full)


class Policy(CommandTest):
    def test_printed_policy_has_its_defaults_and_loads_again(self):
        Path("p.yaml").write_bytes(b"\xef\xbb\xbfmemory:\r\n  pool_limit: 1.5 GiB\r\n")
        text = self.output("policy p.yaml")
        self.assertIn("  pool_limit: 1536MiB\n", text)
        self.assertIn("prefer_gpu: true\n", text)
        self.assertEqual(self.output("policy /dev/stdin", input=text.encode()), text)
        self.assertEqual(self.output("policy --policy p.yaml"), text)

    def test_every_subcommand_refuses_a_bad_policy(self):
        Path("bad.yaml").write_text("cpu:\n  thread: 2\n")
        for line in ("devices", "kernels", "policy cpu.yaml", "run sum", "selftest"):
            self.refuses(f"{line} --policy bad.yaml", "bad.yaml:2: cpu.thread:", "`cpu.threads`")

    def test_an_unknown_backend_or_unreadable_file_is_refused(self):
        Path("bad.yaml").write_text("backends: [cdua]\n")
        self.refuses("policy bad.yaml", "bad.yaml: backends[0]", "'cdua'")
        self.refuses("devices --policy bad.yaml", "bad.yaml: backends[0]", "'cdua'")
        self.refuses("policy absent.yaml", "absent.yaml")
        self.refuses("policy /dev/zero", "limit")
        self.refuses("policy .", "directory")
        self.refuses("policy", "needs a FILE")

    def test_the_option_overrides_the_environment(self):
        self.environment["GPUBRIDGE_POLICY"] = "absent.yaml"
        self.refuses("kernels", "GPUBRIDGE_POLICY", "absent.yaml")
        self.output("kernels --policy cpu.yaml")

    def test_log_messages_go_to_standard_error(self):
        Path("loud.yaml").write_text("backends: [cpu]\nlog: {level: debug}\n")
        done = self.execute("devices --json --policy loud.yaml")
        self.assertRegex(done.stderr.decode(), r"^gpubridge: (info|debug): [a-z]+: ")
        self.assertEqual(len(json.loads(done.stdout)["devices"]), 1)


class Listings(CommandTest):
    def test_kernels_are_listed_with_signatures(self):
        lines = [line for line in self.output("kernels").splitlines() if line[0] != " "]
        self.assertIn("saxpy(float a, const float *x, float *y)", lines)
        ids = {line.split("(")[0] for line in lines}
        self.assertLessEqual({"histogram", "sum", "vector-add"}, ids)
        self.assertNotIn("sum/f64", ids)
        self.assertIn(
            "    also sum/i32, sum/u32, sum/i64, sum/u64, sum/f64\n", self.output("kernels")
        )

    def test_one_name_is_listed_for_each_element_type(self):
        lines = [line for line in self.output("kernels scan").splitlines() if line[0] != " "]
        self.assertEqual(len(lines), 6)
        self.assertIn("scan/i32(const int *x, out long *out, optional const ulong *count)", lines)
        self.assertRegex(self.output("kernels scan/u64"), r"^scan/u64\(.*\)\n    .*\n$")
        self.refuses("kernels sca", "no kernel has the ID 'sca'")

    def test_json_has_the_fixed_fields_and_a_score_made_of_its_parts(self):
        Path("one.yaml").write_text("backends: [cpu]\ncpu: {threads: 1}\n")
        listing = json.loads(self.output("devices --json --policy one.yaml"))
        (cpu,) = listing["devices"]
        self.assertEqual(
            [cpu[key] for key in ("selector", "backend", "software", "compute_units", "pci")],
            ["cpu:0", "cpu", False, 1, None],
        )
        speed, memory, queue, reliability = cpu["score_parts"].values()
        self.assertGreater(cpu["score"], 0)
        self.assertAlmostEqual(cpu["score"], speed * memory * queue * reliability)
        self.assertIsInstance(cpu["max_buffer_bytes"], int)
        self.assertEqual((cpu["load"]["source"], cpu["load"]["threshold"]), ("cpu", 0.8))
        self.assertEqual(
            listing["backends"],
            [{"name": "cpu", "available": True, "reason": None, "device_count": 1}],
        )
        self.assertIn(f"cpu:0  {cpu['name']}\n  score", self.output("devices"))

    def test_a_backend_that_cannot_start_is_listed_with_its_reason(self):
        Path("gpubridge-broken.so").write_text("not a library")
        Path("p.yaml").write_text("backends: [broken, cpu]\nplugins: {path: [.]}\n")
        listing = json.loads(self.execute("devices --json --policy p.yaml").stdout)
        broken = listing["backends"][0]
        self.assertFalse(broken["available"])
        self.assertIn("gpubridge-broken.so", broken["reason"])
        text = self.execute("devices --policy p.yaml").stdout.decode()
        self.assertIn("unavailable: " + broken["reason"], text)


class Selftest(CommandTest):
    def test_the_cpu_passes(self):
        self.assertRegex(self.output("selftest"), r"^cpu:0 +ok ")

    def test_a_device_that_is_not_there_fails_and_a_bad_selector_is_refused(self):
        self.fails("selftest --device cuda", "cuda")
        self.refuses("selftest --device cdua:0", "names no backend")
        self.refuses("selftest --device cuda:x", "not a device selector")


class SimulatedDevices(CommandTest):
    program = PROGRAM_WITH_EXTRAS

    def setUp(self):
        super().setUp()
        self.environment["SIMULATE_DEVICES"] = "1"
        Path("cpu.yaml").write_text("backends: [sound, faulty, cpu]\nlog: {level: off}\n")

    def test_a_card_is_listed_once_with_its_other_route(self):
        devices = {d["selector"]: d for d in json.loads(self.output("devices --json"))["devices"]}
        self.assertEqual(sorted(devices), ["cpu:0", "sound:0", "sound:1"])
        card, emulator = devices["sound:0"], devices["sound:1"]
        self.assertEqual((card["name"], card["kind"]), ('A "quoted" card', "discrete-gpu"))
        self.assertIn("float64", card["capabilities"])
        self.assertEqual([route["selector"] for route in card["other_routes"]], ["faulty:0"])
        self.assertTrue(emulator["software"] and emulator["usable"])
        text = self.output("devices")
        self.assertIn("also through  faulty:0", text)
        self.assertEqual((card["health"], card["faults"]), ("good", 0))
        self.assertIn("health        good, 0 faults", text)
        self.assertEqual((card["load"]["state"], card["load"]["outside"]), ("unknown", None))
        self.assertIn("load          unknown (sensor: none)", text)
        self.assertIn("only if named " + emulator["unused_reason"], text)

    def test_selftest_goes_on_past_a_route_that_fails(self):
        lines = self.execute("selftest", 1).stdout.decode().splitlines()
        self.assertEqual(
            dict(line.split()[:2] for line in lines),
            {"cpu:0": "ok", "sound:0": "ok", "faulty:0": "FAILED", "sound:1": "ok"},
        )
        self.assertRegex(self.output("selftest --device sound:1"), r"^sound:1 +ok +Emulator\n$")

    def test_selftest_skips_what_is_excluded(self):
        Path("p.yaml").write_text("backends: [sound, faulty, cpu]\ndevices: {exclude: [faulty]}\n")
        self.assertRegex(self.output("selftest --policy p.yaml"), r"faulty:0 +skipped")

    def test_work_runs_on_the_named_device_or_fails(self):
        Path("data").write_bytes(b"\0\1\1")
        line = "run histogram data=data bins=zeros:256 --device "
        self.assertRegex(self.output(line + "sound:1"), r"ran on sound:1 .*\n.* 1 2 0 ")
        self.fails(line + "faulty", "simulated fault")

    def test_explain_gives_each_device_a_time_or_a_reason_and_then_runs(self):
        text = self.output("run saxpy a=2 x=zeros:4 y=zeros:4 --explain")
        self.assertRegex(text, r"^saxpy over \d+ work items? would run on cpu:0 ")
        self.assertRegex(text, r"\n  \* cpu:0 +( [\d.]+ [num]?s +){4}guessed\n")
        self.assertRegex(text, r"\n    sound:0 +( [\d.]+ [num]?s +){4}guessed, not yet compiled\n")
        self.assertRegex(text, "faulty:0 +ruled out: it is the same card as sound:0")
        self.assertRegex(text, "sound:1 +ruled out: it is a software device")
        self.assertIn("\nsaxpy ran on cpu:0", text)

    def test_explain_shows_a_refusal_and_keeps_out_of_saved_data(self):
        line = "run sum x=zeros:4 out=zeros:1 --explain "
        text = self.execute(line + "--device cuda", 1).stdout.decode()
        self.assertIn("sum would not run: no usable device matches 'cuda'", text)
        self.assertRegex(text, "sound:0 +ruled out: the selector 'cuda' does not match it")
        self.refuses(line + "--device cdua", "names no backend")
        done = self.execute(line + "--save out=/dev/stdout")
        self.assertEqual(done.stdout, bytes(4))
        self.assertIn(b"sum is a plan of ", done.stderr)


class Timeout(CommandTest):
    program = PROGRAM_WITH_EXTRAS

    def test_a_kernel_that_never_ends_is_given_up_and_nothing_is_saved(self):
        Path("one.yaml").write_text("backends: [cpu]\ncpu: {threads: 1}\n")
        for policy in ("cpu.yaml", "one.yaml"):
            line = f"run stall --global 1 out=zeros:1 --save out=out.bin --policy {policy}"
            self.fails(line + " --timeout 20ms", "did not finish within its timeout")
            self.assertFalse(Path("out.bin").exists())

    def test_a_time_needs_its_unit(self):
        line = ["run", "sum", "x=zeros:1", "out=zeros:1", "--timeout"]
        for time in ("1h", "1.5 MIN", "600000ms"):
            self.assertIn("ran on cpu:0", self.output([*line, time]))
        for time in ("5", "", "-1s", "1,5s", "1e3s", "0x1s", "nans", "1m", "1.2.3s"):
            self.refuses([*line, time], f"--timeout: '{time}' is not a time")
        for time in ("0s", "9000h"):
            self.refuses([*line, time], "out of range")
