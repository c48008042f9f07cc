"""What `gpubridge report` says of a job."""

import re

from reading import ReportTest, write
from records import GIB, end, finding, header, run, sample, stack, stall, stall_end


class PageTest(ReportTest):
    def job(self, runs):
        """The files are given in the order of their names, as a shell gives them."""
        return self.report(
            *sorted(write(f"run.rank{each[0]['rank']}.jsonl", each) for each in runs)
        )


class Problems(PageTest):
    def test_a_healthy_job_raises_nothing(self):
        page = self.job(run(rank, 12, cpu=3.4 + rank / 50) for rank in range(12))
        self.assertEqual(page.problems, {})
        self.assertIn("Nothing was found", page.root.first("article").text)
        self.assertRegex(self.printed, r"^Nothing was found.*\nWrote page.html\n$")

    def test_a_finding_is_said_once_for_the_ranks_that_have_it(self):
        crowded = finding("crowded_threads", "3 threads shared core 0.", advice="Spread them.")
        withdrawn = {**crowded, "withdrawn": True}
        events = {rank: [crowded] for rank in (0, 1, 2, 3, 10)}
        events[5] = [crowded, withdrawn]
        events[6] = [finding("kind_from_later", "Old."), finding("kind_from_later", "New.")]
        page = self.job(run(rank, 12, *events.get(rank, [])) for rank in range(12))
        self.assertEqual(list(page.problems), ["Threads are crowded", "Kind from later"])
        self.assertRegex(page.problems["Threads are crowded"], "ranks 0-3,10.*core 0.*Spread them")
        self.assertRegex(page.problems["Kind from later"], "rank 6New.$")
        self.assertIn("Threads are crowded (ranks 0-3,10)\n", self.printed)

    def test_ranks_that_all_wait_at_once_wait_on_each_other(self):
        waste = finding("idle_cores", "Idle.")
        page = self.job([run(0, 2, waste, stall(2, 5)), run(1, 2, stall(3, 6))])
        title = "Ranks 0-1 are waiting on each other"
        self.assertEqual(
            list(page.problems), [title, "Stalled on activity 'halo'", "Cores are idle"]
        )
        self.assertIn("from 3.00 s on", page.problems[title])
        self.assertRegex(page.problems["Stalled on activity 'halo'"], "ranks 0-1.*halo is stuck")

    def test_waits_are_compared_on_one_clock(self):
        early = [stall(1, 2), stall_end(4)]
        late = [stall(6, 7), stall_end(9)]
        for start, events, expected in [(0, late, False), (5, early, False), (0, early, True)]:
            self.job([run(0, 2, *early), run(1, 2, *events, start=1800000000 + start)])
            self.assertEqual("were waiting on each other" in self.printed, expected)
        self.job([run(0, 2, *late), run(1, 2, *early, start=1800000005)])
        self.assertIn("from 6.00 s to 9.00 s", self.printed)

    def test_ranks_with_no_monitor_that_stall_at_different_times_wait_on_each_other(self):
        late = [header(1, 2), stall(100, 160)]
        for ending, expected in [([], True), ([stall_end(70)], False)]:
            self.job([[header(0, 2), stall(0, 60), *ending], late])
            self.assertEqual("Ranks 0-1 are waiting on each other" in self.printed, expected)

    def test_stuck_kernels_wait_on_each_other_only_inside_mpi(self):
        for function, expected in [("blur", False), ("PMPI_Recv", True)]:
            self.job(run(r, 2, stall(2, 5, stack(function), kind="kernel")) for r in range(2))
            self.assertIn("Stalled on kernel", self.printed)
            self.assertEqual("each other" in self.printed, expected)

    def test_the_rank_that_the_rest_wait_for_is_named(self):
        runs = [run(r, 4, *([] if r == 2 else [stall(2, 5)])) for r in range(4)]
        for given in (runs, runs[:2] + runs[3:]):
            problems = self.job(given).problems
            self.assertEqual(next(iter(problems)), "Ranks 0-1,3 are waiting, perhaps for rank 2")
            self.assertNotIn("each other", self.printed)

    def test_ranks_that_are_missing_or_cut_short_are_named(self):
        page = self.job([run(1, 8), run(2, 8)[:8], run(3, 8)[:5], run(5, 8)])
        self.assertEqual(
            list(page.problems), ["Ranks 0,4,6-7 are missing", "2 reports were cut short"]
        )
        self.assertRegex(page.problems["2 reports were cut short"], "ranks 2-3.*rank 3, at 4.00 s")

    def test_an_outlier_is_named_and_two_halves_are_not(self):
        page = self.job(run(r, 8, cpu=0.5 if r == 6 else 3.5) for r in range(8))
        title = "Rank 6 used far less CPU time than the rest"
        self.assertEqual(list(page.problems), [title])
        self.assertIn("0.50 cores, against a median of 3.50 cores", page.problems[title])
        self.assertEqual(
            page.row("CPU used")[:4],
            ["0.50 cores", "3.12 cores", "3.50 cores", "0.50 cores in rank 6"],
        )
        self.assertEqual(self.job(run(r, 8, cpu=1 + 2 * (r % 2)) for r in range(8)).problems, {})

    def test_ranks_that_take_turns_on_one_core_are_named(self):
        def rank_of(r):
            allowed = [0, 1] if r == 2 else [0]
            cores = [{"id": 0, "busy": 1}]
            threads = [{"tid": 1, "cpu": 0.5, "waiting": 0.5}]
            return [header(r, 5, cores=allowed), sample(10, cores=cores, threads=threads), end(10)]

        self.job(map(rank_of, range(5)))
        self.assertIn("Too many ranks share the same cores (ranks 0-1,3)\n", self.printed)
        self.assertIn(
            "On node0, 3 ranks took turns on 1 core. In rank 0, threads spent 5.00 s", self.printed
        )

    def test_files_of_two_runs_are_not_taken_for_one_job(self):
        page = self.job([run(0, 2, stall(2, 5)), run(1, 2, stall(2, 5), job="78")])
        self.assertIn("The files come from 2 different runs", page.problems)
        self.assertNotIn("each other", self.printed)


class Figures(PageTest):
    def test_a_line_is_drawn_where_its_axes_say(self):
        samples = [sample(t, 1 if t <= 20 else 3, memory_used=4 * GIB) for t in range(1, 61)]
        page = self.report(write("run.jsonl", [header(), *samples, end(60)]))
        chart = page.chart("CPU used")
        labels = {each.text: each.attributes for each in chart.all("text")}
        paths = {each.attributes["class"]: each.attributes["d"] for each in chart.all("path")}
        points = [tuple(map(float, p)) for p in re.findall(r"([\d.]+) ([\d.]+)", paths["line c0"])]
        for label, time, pick in [
            ("1 core", "0 s", min),
            ("1 core", "20 s", max),
            ("3 cores", "60 s", max),
        ]:
            level = [x for x, y in points if abs(y + 3 - float(labels[label]["y"])) <= 1]
            self.assertAlmostEqual(pick(level), float(labels[time]["x"]), delta=2)
        self.assertIn("limit 4.00 cores", chart.text)
        self.assertIn("limit 16.0 GiB", page.chart("Memory of the cgroup or machine").text)
        self.assertNotIn("GPU", page.root.first("body").text)

    def test_a_mean_weighs_each_sample_by_its_time(self):
        page = self.report(write("run.jsonl", [header(), sample(9, 1), sample(10, 4), end(10)]))
        self.assertEqual(page.row("CPU used")[:3], ["1.00 cores", "1.30 cores", "4.00 cores"])

    def test_a_day_of_samples_stays_small_and_keeps_a_spike(self):
        samples = (sample(t, 7.9 if t == 40004 else 1 + t % 7 / 7) for t in range(4, 86401, 4))
        page = self.report(write("run.jsonl", [header(), *samples, end(86400)]))
        self.assertLess(len(page.source), 30000)
        self.assertEqual(page.row("CPU used")[:3], ["1.00 cores", "1.43 cores", "7.90 cores"])
        self.assertLessEqual(
            {"8 cores", "20 h"}, {t.text for t in page.chart("CPU used").all("text")}
        )

    def test_a_thousand_ranks_stay_small_and_the_odd_one_shows(self):
        def rank_of(r):
            calls = ["solve"] if r == 777 else ["MPI_Recv", (f"progress{r % 50}", r)]
            return run(r, 1000, stall(2, 5, stack("main", *calls)), cpu=1 if r == 777 else 3.5)

        page = self.job(map(rank_of, range(1000)))
        self.assertLess(len(page.source), 100000)
        self.assertLess(len(self.printed), 1500)
        self.assertEqual(page.calls("MPI_Recv"), ["ranks 0-776,778-999"])
        self.assertEqual(page.calls("solve"), ["rank 777"])
        self.assertIn("1.00 cores", page.row("777"))


class Stacks(PageTest):
    def test_identical_stacks_are_shown_once_with_their_ranks(self):
        def stack_of(r):
            site = ("step", 200 if r == 6 else 100)
            inner = "compute" if r in (4, 5) else "poll"
            return stack("main", site, inner, folder=f"/scratch/{r}", inner_offset=r)

        page = self.job(run(r, 8, stall(2, 5, stack_of(r))) for r in range(8))
        self.assertEqual(page.calls("main"), ["ranks 0-7"])
        self.assertEqual(page.calls("step"), ["ranks 0-5,7", "rank 6"])
        self.assertEqual(page.calls("poll"), ["ranks 0-3,7", "rank 6"])
        self.assertEqual(page.calls("compute"), ["ranks 4-5"])
