"""The man page, --help and docs/command.md against the command's own tables."""

import os
import re
import subprocess
from pathlib import Path

from command import CommandTest

MANUAL = Path(os.environ["GPUBRIDGE_MANUAL"])
GUIDE = Path(__file__).resolve().parents[2] / "docs/command.md"
OPTION = r"--[a-z][a-z-]*"


def split(pattern, text):
    """By name: the text after each match of a pattern whose group is a name."""
    pieces, found = re.split(pattern, text, flags=re.M), {}
    for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
        found[name] = found.get(name, "") + body
    return found


class ManualTest(CommandTest):
    def offered(self, *words):
        return {line.split("\t")[1] for line in self.output(["--complete", *words]).splitlines()}

    def setUp(self):
        super().setUp()
        self.common = self.offered("--")
        self.options = {name: self.offered(name, "--") - self.common for name in self.offered("")}
        self.cluster_options = self.options["kernels"]
        self.with_cluster = {name for name, own in self.options.items() if "--nats" in own}
        for name in self.with_cluster:
            self.assertLessEqual(self.cluster_options, self.options[name])
            self.options[name] = self.options[name] - self.cluster_options
        self.assertIn("--save", self.options["run"])

    def test_the_man_page_has_an_entry_for_each_command_and_option_and_no_other(self):
        def entries(text):
            return set(re.findall(OPTION, " ".join(re.findall(r"^\.TP\n(.*)", text, re.M))))

        sections = split(r"^\.SH (.*)", MANUAL.read_text().replace(r"\-", "-"))
        commands = split(r'^\.SS "?([a-z]+)', sections["COMMANDS"])
        self.assertEqual({name: entries(text) for name, text in commands.items()}, self.options)
        self.assertEqual(entries(sections["OPTIONS"]), self.common)
        self.assertEqual(entries(sections["CLUSTER OPTIONS"]), self.cluster_options)
        for option in self.offered("compile", "-") - self.offered("compile", "--"):
            self.assertIn(f" {option}", sections["COMPILER OPTIONS"])

    def test_the_man_page_renders_without_a_warning_and_has_the_version(self):
        command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", MANUAL]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        self.assertEqual(done.stderr, "")
        self.assertIn(self.output("--version").strip(), done.stdout)

    def test_help_names_each_commands_options_and_no_other(self):
        commands = split(r"^  ([a-z]+)", self.output("--help").split("\n\n")[1])
        named = {name: set(re.findall(OPTION, text)) for name, text in commands.items()}
        self.assertEqual(named, self.options)
        with_cluster = {name for name, text in commands.items() if "CLUSTER-OPTION" in text}
        self.assertEqual(with_cluster, self.with_cluster)
        ending = self.output("--help").partition("\nCLUSTER-OPTION is")[2].partition("\n\n")[0]
        self.assertEqual(set(re.findall(OPTION, ending)), self.cluster_options)

    def test_the_guide_names_each_commands_options(self):
        text = GUIDE.read_text()
        sections = split(r"^## (.*)", text)
        rows = split(r"^\| `gpubridge ([a-z]+)", text.partition("\n## ")[0])
        for name, options in self.options.items():
            described = rows[name].partition("\n")[0] + sections.get(name, "")
            self.assertEqual(options - set(re.findall(OPTION, described)), set(), name)
        shared = set(re.findall(OPTION, sections["Cluster options"]))
        self.assertEqual(self.cluster_options - shared, set())
