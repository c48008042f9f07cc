"""What the command tells a shell may come next."""

import os
import re
import shlex
from pathlib import Path

from command import CommandTest

SOURCE = """
kernel void blur(global float *image, local float *tile, int radius) {}
#ifdef SHARP
kernel void sharpen(global float *image) {}
#endif
"""


class CompleteTest(CommandTest):
    def setUp(self):
        super().setUp()
        Path("k.cl").write_text(SOURCE)

    def offers(self, line):
        """The words, and the starts of paths in angle brackets. A last space begins a word."""
        words = shlex.split(line) + [""] * line.endswith(" ")
        rows = [row.split("\t") for row in self.output(["--complete", *words]).splitlines()]
        return [text if kind in ("word", "part") else f"{text}<{kind}>" for kind, text, _ in rows]

    def test_each_kind_of_word(self):
        for line, expected in {
            "ke": "keep kernels",
            "--policy cpu.yaml se": "selftest serve",
            "--policy ": "<files>",
            "top --once --count 1 --interval 1s --ledger l ": "--help --json --policy --version",
            "policy --policy p --": "--help --version",
            "devices --tls-c": "--tls-ca --tls-cert",
            "devices --tls-ca ": "<files>",
            "serve --only ": "kernels actors",
            "kernels sax": "saxpy",
            "tune sort": "sort sort-pairs",
            "run sort/u": "sort/u32 sort/u64",
            "run saxpy ": "a= x= y=",
            "run saxpy x=x.npy ": "a= y=",
            "run saxpy x=": "x=zeros: x=<files>",
            "run saxpy x=x.npy --save x=o --save ": "y=",
            "run saxpy --save=y=": "--save=y=<files>",
            "run saxpy --save x=o --sa": "--save",
            "run --file k.cl ": "blur",
            "run --file=k.cl -DSHARP ": "blur sharpen",
            "run blur --file k.cl ": "image= tile= radius=",
            "run blur --file k.cl tile=l": "tile=local: tile=<files>",
            "run --global ": "",
            "run --device c": "cpu cuda",
            "run --device=cpu:": "--device=cpu:0",
            "compile k.cl --kernel ": "blur",
            "compile --skip cpu,av": "cpu,avx2 cpu,avx512",
            "compile -I ": "<folders>",
            "compile -Iinc": "-I<folders>",
            "report a.jsonl -o ": "<files>",
        }.items():
            with self.subTest(line):
                self.assertEqual(self.offers(line), expected.split())

    def test_a_line_that_is_wrong_gives_nothing_and_no_message(self):
        Path("bad.cl").write_text("kernel void")
        os.mkfifo("pipe.cl")
        for line in (
            "nothing ",
            "run nothing ",
            "run --nothing=",
            "run --device nothing:",
            "run --device :",
            "run --file absent.cl ",
            "run blur --file bad.cl ",
            "run --file pipe.cl ",
            "run --device " + "x" * 5000 + ":",
        ):
            with self.subTest(line[:40]):
                self.assertEqual(self.offers(line), [])

    def test_a_file_in_the_home_folder(self):
        self.environment["HOME"] = os.getcwd()
        self.assertEqual(self.offers("run --file ~/k.cl "), ["blur"])

    def test_the_policy_is_not_put_in_force(self):
        Path("cpu.yaml").write_text("backends: [cpu]\ntrace: {file: trace.json}\n")
        Path("trace.json").write_text("an application's")
        self.assertEqual(self.offers("run --policy cpu.yaml sax"), ["saxpy"])
        self.assertEqual(self.offers("run --device cpu:"), ["cpu:0"])
        self.assertEqual(Path("trace.json").read_text(), "an application's")

    def test_the_choices_are_those_that_a_refusal_lists(self):
        for option, more in (("--emit", []), ("--skip", []), ("--require", ["all"])):
            refusal = self.execute(["compile", "k.cl", "-o", "k", option, "?"], 2).stderr.decode()
            listed = re.split(", | or ", re.search(r"write (.* or \w+)", refusal)[1])
            self.assertEqual(self.offers(f"compile {option} "), listed + more)
