"""The files that `gpubridge report` reads, refuses and writes."""

import gzip
import json
import os
import re
from pathlib import Path

from reading import Page, ReportTest, write
from records import finding, header, run, sample, stack, stall

# Every later release must read this file, so it is never written again.
VERSION_1 = Path(__file__).with_name("version-1.jsonl").read_bytes()


class Reading(ReportTest):
    def page_of(self, contents):
        Path("run.jsonl").write_bytes(contents)
        return self.report("run.jsonl")

    def test_version_1_is_read(self):
        page = self.page_of(VERSION_1)
        titles = ["Stalled on kernel 'blur'", "Threads are crowded", "A GPU is idle"]
        self.assertEqual(list(page.problems), titles)
        self.assertEqual(
            page.row("CPU used"), ["1.01 cores", "1.02 cores", "1.04 cores", "4.00 cores"]
        )
        self.assertEqual(page.row("GPU power")[:3], ["139 W", "434 W", "562 W"])
        self.assertEqual(page.row("GPU memory")[2:], ["11.0 GiB", "80.0 GiB"])
        self.assertEqual(page.row("omp-1")[:3], ["running", "0", "48212"])
        self.assertEqual(page.row("omp-1")[6:], ["3.96 s", "7.92 s", "28", "1025", "4562", "0"])
        self.assertIn("exchange_halos solver+0x1271", page.root.text)
        self.assertIn("No stack: it did not answer in time", page.root.text)

    def test_the_page_needs_nothing_else(self):
        page = self.page_of(VERSION_1)
        self.assertNotRegex(page.source, r"<script|<link|src=|url\(|@import|//|href=\"[^#]")
        self.assertIn("prefers-color-scheme: dark", page.source)

    def test_a_file_reads_the_same_however_it_was_saved(self):
        expected = self.page_of(VERSION_1).source
        records = [json.loads(line) for line in VERSION_1.splitlines()]
        later = [{**each, "later": [1]} for each in records] + [{"type": "later", "t": 1}]
        for contents in [
            b"\xef\xbb\xbf" + VERSION_1.replace(b"\n", b"\r\n\r\n"),
            VERSION_1.replace(b"\n", b"\r").rstrip(),
            VERSION_1 + bytes(100),
            VERSION_1 + VERSION_1[:3000] + b"\n" + VERSION_1,
            json.dumps(records, indent=2, sort_keys=True).encode(),
            "\n".join(map(json.dumps, later)).encode(),
        ]:
            self.assertEqual(self.page_of(contents).source, expected)

    def test_a_file_cut_anywhere_is_read_up_to_there(self):
        first_line = VERSION_1.index(b"\n")
        for size in range(first_line, len(VERSION_1) - 1, 1499):
            page = self.page_of(VERSION_1[:size])
            self.assertIn("The report was cut short", page.problems)
            self.assertNotIn("A file is damaged", page.problems)

    def test_samples_give_the_summary_that_the_last_record_would(self):
        whole = self.page_of(VERSION_1)
        cut = self.page_of(VERSION_1[:-100])
        self.assertIn("It stops at 12.0 s", cut.problems["The report was cut short"])
        for name in ["Memory of the process", "GPU utilization", "GPU power", "omp-1", "3"]:
            self.assertEqual(cut.row(name), whole.row(name))

    def test_damage_is_told_and_the_rest_is_read(self):
        lines = VERSION_1.splitlines(keepends=True)
        page = self.page_of(b"".join([*lines[:2], lines[2][:99] + b"\n", *lines[3:]]))
        self.assertIn("1 line", page.problems["A file is damaged"])
        self.assertIn("A GPU is idle", page.problems)
        self.assertIn("A file is damaged", self.page_of(VERSION_1[:-2] + b",}\n").problems)

    def test_a_rank_that_died_in_its_first_line_costs_only_itself(self):
        Path("1.jsonl").write_bytes(b"")
        Path("2.jsonl").write_bytes(VERSION_1[:60])
        page = self.report(write("0.jsonl", run(0, 3)), "1.jsonl", "2.jsonl")
        self.assertEqual(list(page.problems), ["Ranks 1-2 are missing", "2 files have no record"])

    def test_absurd_values_draw_nothing_absurd(self):
        records = [json.loads(line) for line in VERSION_1.splitlines()]

        def replaced(item, value):
            if isinstance(item, dict):
                return {
                    k: v if k in ("format", "version", "type", "t") else replaced(v, value)
                    for k, v in item.items()
                }
            return [replaced(each, value) for each in item] if isinstance(item, list) else value

        for value in [None, -1, 0, 1e-300, 1e18, 1e300, "", [], {}]:
            page = self.report(write("run.jsonl", replaced(records, value)))
            self.assertNotRegex(page.source, r"\b(nan|inf)\b|\(null\)")

    def test_names_stay_text(self):
        name = "a\"'</svg></title><script>&amp;\n\x1b[2J\x9b\u202e%sé"
        shown = r"""a"'</svg></title><script>&amp;\x0a\x1b[2J\xc2\x9b\xe2\x80\xae%sé"""
        gpus = [{"selector": name, "name": name, "utilization": 1}]
        threads = [{"tid": 1, "name": name, "state": name, "affinity": name, "cpu": 1}]
        path = write(
            name.replace("/", ""),
            [
                header(program=name, host=name, job=name, gpus=gpus),
                sample(1, gpus=gpus, threads=threads),
                finding(name, name, advice=name),
                stall(0, 1, stack(name, name=name), kind=name, name=name),
            ],
        )
        Path(path).write_bytes(Path(path).read_bytes().replace(b"/opt/", b"\xff"))
        for paths in ([path], [path, write("other", run(0, 1))]):
            page = self.report(*paths)
            self.assertNotIn("<script", page.source)
            self.assertIn(r"\xffsolver", page.source)
            self.assertEqual(page.row(shown)[:2], [shown, shown])
            self.assertIn(f"Stalled on {shown} '{shown}'", page.problems)
            self.assertIn(shown, self.printed)
            self.assertIsNone(
                re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", page.source + self.printed)
            )
        self.refuses(["report", name], shown)


class Writing(ReportTest):
    def setUp(self):
        super().setUp()
        write("run.jsonl", run(0, 1))

    def test_another_kind_of_file_is_refused_and_the_old_page_stays(self):
        Path("page.html").write_text("old")
        for contents, words in [
            (VERSION_1.replace(b'"version":1', b'"version":2'), "version 2"),
            (VERSION_1.replace(b'"version":1', b'"version":"x"'), "damaged"),
            (VERSION_1.split(b"\n", 1)[1], "header"),
            (VERSION_1.replace(b'"pid":', b'"pid"'), "not a whole header"),
            (gzip.compress(VERSION_1), "compressed"),
            (VERSION_1.decode().encode("utf-16"), "UTF-16"),
            (b'{"traceEvents":[]}', "not a gpubridge report"),
            (b'{\n"format":"other","version":1}', "not a gpubridge report"),
            (b"Resource report\n", "not a gpubridge report"),
        ]:
            Path("bad").write_bytes(contents)
            self.refuses("report run.jsonl bad -o page.html", "'bad'", words)
        self.refuses("report absent -o page.html", "'absent'", "No such file")
        self.refuses("report . -o page.html", "directory")
        self.refuses("report /dev/null -o page.html", "empty")
        self.refuses("report -o page.html", "FILE")
        self.assertEqual(Path("page.html").read_text(), "old")
        self.assertEqual(sorted(os.listdir()), ["bad", "cpu.yaml", "page.html", "run.jsonl"])

    def test_the_page_never_replaces_a_report(self):
        Path("spaced.jsonl").write_bytes(b" " + VERSION_1)
        self.refuses("report spaced.jsonl -o ./spaced.jsonl", "another name")
        self.refuses("report -o run.jsonl spaced.jsonl", "another name")

    def test_the_default_page_replaces_only_its_own_kind(self):
        for _ in range(2):
            self.assertIn("Wrote report.html", self.output("report run.jsonl"))
        self.assertEqual(Page("report.html").problems, {})
        Path("report.html").write_text("<!DOCTYPE html>\n<p>Mine</p>")
        self.refuses("report run.jsonl", "-o")

    def test_pipes_carry_the_report_and_the_page_alone(self):
        piped = self.output("report /dev/stdin -o -", input=Path("run.jsonl").read_bytes())
        self.assertEqual(piped, self.report("run.jsonl").source)

    def test_a_page_that_cannot_be_written_is_an_error(self):
        self.refuses("report run.jsonl -o absent/page.html", "absent/page.html")
        self.fails("report run.jsonl -o /dev/full", "No space")

    def test_no_runtime_is_started(self):
        Path("cpu.yaml").write_text("not: a policy")
        self.assertEqual(self.report("run.jsonl").problems, {})
