"""The examples, run as a user would run them."""

import os
import subprocess
import tempfile
import unittest
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import png

CPU_POLICY = Path(__file__).with_name("cpu.yaml")
WIDTH, HEIGHT = 37, 23
RANDOM = np.random.default_rng(1)
BELL = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256


def run(program, *arguments, policy=CPU_POLICY):
    return subprocess.run(
        [Path(os.environ["EXAMPLES"], program), *arguments],
        capture_output=True,
        text=True,
        check=False,
        env={**os.environ, "GPUBRIDGE_POLICY": str(policy)},
    )


def noise(channels, limit=256):
    return RANDOM.integers(limit, size=(HEIGHT, WIDTH, channels))


def blurred(pixels):
    padded = np.pad(pixels, [(2, 2), (2, 2), (0, 0)], mode="edge")
    return sum(
        weight * padded[y : y + HEIGHT, x : x + WIDTH] for (y, x), weight in np.ndenumerate(BELL)
    )


class SmallExamples(unittest.TestCase):
    def test_both_ways_to_scale_give_the_same_answer(self):
        for program in ("scale", "native"):
            self.assertEqual(run(program).stdout, "cpu:0 doubled the last sample to 2000004\n")

    def test_urgent_requests_and_the_batch_job_are_right_with_and_without_priorities(self):
        result = run("urgent")
        self.assertEqual(result.returncode, 0, result.stderr)
        figures = r" +[1-9]\d*( +[\d.]+ ms){3}\n"
        self.assertRegex(
            result.stdout,
            rf"^cpu:0 .*\nno priorities{figures}with priorities{figures}the results are right\n$",
        )

    def test_urgent_says_that_a_device_is_missing(self):
        result = run("urgent", "vulkan")
        self.assertEqual(result.returncode, 1)
        self.assertIn("vulkan", result.stderr)

    def test_metrics_are_printed_or_served(self):
        launches = r'\ngpubridge_kernel_launches_total{kernel="saxpy",device="cpu:0"} %d\n'
        self.assertRegex(run("metrics").stdout, launches % 10)
        self.assertEqual(run("metrics", "http").returncode, 2)
        with subprocess.Popen(
            [Path(os.environ["EXAMPLES"], "metrics"), "0"],
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "GPUBRIDGE_POLICY": str(CPU_POLICY)},
        ) as server:
            try:
                port = int(server.stdout.readline().split(":")[-1].split("/")[0])
                for count in (10, 20):
                    connection = HTTPConnection("127.0.0.1", port)
                    connection.request("GET", "/metrics")
                    self.assertRegex(connection.getresponse().read().decode(), launches % count)
            finally:
                server.kill()

    def test_a_calculation_outlives_its_gpu(self):
        result = run("survive")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(
            result.stdout,
            r"(?s)step 50 ran on doomed:0\nunplugging the GPU\n.*it has been unplugged"
            r".*step 100 ran on cpu:0\n.*10000 of 10000 results are right\n$",
        )

    def test_without_recovery_it_ends_with_an_error_and_no_result(self):
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as policy:
            policy.write("{backends: [cpu], recovery: {enabled: false}}")
            policy.flush()
            result = run("survive", policy=policy.name)
        self.assertEqual(result.returncode, 1)
        self.assertIn("unplugged", result.stderr)
        self.assertNotIn("results are right", result.stdout)


class Photo(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.input = self.folder / "in.png"
        self.output = self.folder / "out.png"

    def save(self, pixels, greyscale=False, **form):
        with self.input.open("wb") as file:
            writer = png.Writer(WIDTH, HEIGHT, greyscale=greyscale, **form)
            writer.write(file, pixels.reshape(HEIGHT, -1).tolist())

    def filtered(self, *arguments):
        result = run("photo", self.input, self.output, *arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        rows = png.Reader(bytes=self.output.read_bytes()).read()[2]
        return np.array(list(rows), dtype=int).reshape(HEIGHT, WIDTH, -1)

    def assert_rounds_to(self, actual, exact):
        np.testing.assert_allclose(actual, np.clip(exact, 0, 255), rtol=0, atol=0.501)

    def test_each_filter_matches_numpy(self):
        pixels = noise(3)
        self.save(pixels)
        self.assert_rounds_to(self.filtered(), blurred(pixels))
        self.assert_rounds_to(self.filtered("sharpen"), 2 * pixels - blurred(pixels))
        self.assert_rounds_to(self.filtered("edges", "cpu"), 8 * (pixels - blurred(pixels)))

    def test_every_form_of_png_reads_alike(self):
        color, grey, index = noise(3), noise(1), noise(1, 16)
        palette = RANDOM.integers(256, size=(16, 3))
        forms = [
            (color, color, {"interlace": True}),
            (color * 257, color, {"bitdepth": 16}),
            (grey, grey, {"greyscale": True}),
            (index, index * 17, {"greyscale": True, "bitdepth": 4}),
            (index, palette[index[..., 0]], {"palette": palette.tolist()}),
        ]
        for stored, meant, form in forms:
            with self.subTest(form=form):
                self.save(stored, **form)
                self.assert_rounds_to(self.filtered(), blurred(meant))

    def test_transparent_pixels_keep_their_alpha_and_lend_no_color(self):
        opaque = noise(1, 2) == 1
        pixels = np.where(opaque, [200, 100, 50, 255], [0, 255, 0, 0])
        self.save(pixels, alpha=True)
        result = self.filtered()
        np.testing.assert_array_equal(result[..., 3], pixels[..., 3])
        np.testing.assert_array_equal(result[opaque[..., 0]], pixels[opaque[..., 0]])

    def test_a_photo_can_be_filtered_in_place(self):
        pixels = noise(3)
        self.save(pixels)
        self.output = self.input
        self.assert_rounds_to(self.filtered(), blurred(pixels))
        self.assertEqual(list(self.folder.iterdir()), [self.input])

    def test_a_failure_says_why_and_keeps_the_old_output(self):
        self.save(noise(3))
        (self.folder / "cut.png").write_bytes(self.input.read_bytes()[:500])
        self.output.write_text("an older file, and no PNG")
        failures = [
            ([self.folder / "absent.png", self.output], 2, "No such file"),
            ([self.folder / "cut.png", self.output], 2, "cut.png"),
            ([self.output, self.output], 2, "Not a PNG"),
            ([self.input, self.output, "emboss"], 2, "usage:"),
            ([self.input, self.folder], 2, "not a plain file"),
            ([self.input, self.output, "blur", "vulkan"], 1, "vulkan"),
            ([self.input, self.folder / "absent" / "out.png"], 1, "No such file"),
        ]
        for arguments, status, words in failures:
            with self.subTest(arguments=arguments):
                result = run("photo", *arguments)
                self.assertEqual(result.returncode, status)
                self.assertIn(words, result.stderr)
                self.assertEqual(self.output.read_text(), "an older file, and no PNG")
