"""Changes a copy of the headers in each way that the ABI check must allow or refuse."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Enough to hold one of each kind of thing; fewer headers make each run cheaper.
HEADERS = "backend buffer common device kernel launch log metrics status tenant trace"

REGION_END = "} gb_region;"
GROW_REGION = ("buffer.h", REGION_END, "uint64_t planes;" + REGION_END)
UNMAP = "GB_API gb_status gb_buffer_unmap(gb_buffer *buffer);"
NEW_FUNCTION = ("buffer.h", UNMAP, UNMAP + "GB_API void gb_buffer_new(void);")


class MutationTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="abi check ")
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = Path(scratch.name)
        cls.include = cls.scratch / "include/gpubridge"
        cls.include.mkdir(parents=True)
        cls.baseline = cls.scratch / "original"
        cls.restore_headers()
        cls.run_script("update").check_returncode()

    @classmethod
    def restore_headers(cls):
        for name in HEADERS.split():
            shutil.copy(ROOT / f"include/gpubridge/{name}.h", cls.include)

    @classmethod
    def run_script(cls, *words):
        places = ["--include", cls.include.parent, "--baseline", cls.baseline]
        command = [sys.executable, ROOT / "scripts/abi.py", *places, *words]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def setUp(self):
        self.restore_headers()

    def edit(self, *edits):
        for name, old, new in edits:
            text = (self.include / name).read_text()
            self.assertIn(old, text)
            (self.include / name).write_text(text.replace(old, new, 1))

    def passes(self, *words):
        done = self.run_script(*words)
        self.assertEqual(done.returncode, 0, done.stdout)
        return done.stdout

    def fails(self, words, *expected):
        done = self.run_script(*words)
        self.assertEqual(done.returncode, 1, done.stdout)
        for text in expected:
            self.assertIn(text, done.stdout)

    def refuses(self, culprit, *edits):
        self.edit(*edits)
        self.fails(["check"], culprit, "This breaks existing programs")

    def test_additions_are_allowed_and_named(self):
        self.edit(
            NEW_FUNCTION,
            GROW_REGION,
            ("buffer.h", "GB_END_C", "#define GB_MAX_NEW 1\ntypedef struct { int a; } gb_fresh;"),
            ("kernel.h", "} gb_param_info;", "uint64_t past_padding; } gb_param_info;"),
            ("launch.h", "GB_ARG_VALUE = 1,", "GB_ARG_VALUE = 1, GB_ARG_NEW = 99,"),
            ("launch.h", "GB_LAUNCH_WAIT =", "GB_LAUNCH_NEW = 1U << 30, GB_LAUNCH_WAIT ="),
            ("common.h", "GB_END_C\n\n#endif", "struct gb_plan { int was_opaque; };\n#endif"),
        )
        self.assertEqual(
            set(self.passes("check").partition("Added: ")[2].strip().split(", ")),
            {"gb_buffer_new", "gb_fresh", "gb_plan", "GB_MAX_NEW", "GB_ARG_NEW", "GB_LAUNCH_NEW"}
            | {"gb_region.planes", "gb_param_info.past_padding"},
        )

    def test_what_no_program_depends_on_may_change(self):
        self.edit(
            ("buffer.h", "gb_buffer_unmap(gb_buffer *buffer)", "gb_buffer_unmap(gb_buffer *b)"),
            ("common.h", "GB_VERSION_MINOR ", "GB_VERSION_MINOR 1"),
            ("backend.h", "uint32_t struct_size;", "uint64_t first; uint32_t struct_size;"),
            ("backend.h", "GB_MAX_BATCHES_IN_FLIGHT 4", "GB_MAX_BATCHES_IN_FLIGHT 8"),
            ("backend.h", "GB_END_C", "GB_API void gb_of_another_library(void);"),
            ("launch.h", "GB_END_C", "static inline void gb_private_(void) {}"),
        )
        self.passes("recorded")

    def test_an_addition_must_be_recorded_and_is_then_protected(self):
        baseline = ["--baseline", shutil.copytree(self.baseline, self.scratch / "grown")]
        self.edit(NEW_FUNCTION)
        self.fails(["recorded", *baseline], "gb_buffer_new", "scripts/abi.py update")
        self.passes("update", *baseline)
        self.restore_headers()
        before = (baseline[1] / "libgpubridge.abi").read_bytes()
        self.fails(["update", *baseline], "gb_buffer_new", "This breaks")
        self.assertEqual((baseline[1] / "libgpubridge.abi").read_bytes(), before)

    def test_a_baseline_is_the_same_wherever_it_is_made(self):
        include = shutil.copytree(self.include.parent, self.scratch / "elsewhere")
        self.passes("update", "--include", include, "--baseline", self.scratch / "again")
        for name in ("libgpubridge.abi", "macros.txt"):
            text = (self.scratch / "again" / name).read_text()
            self.assertEqual(text, (self.baseline / name).read_text())
            self.assertNotIn("='/", text)

    def test_a_missing_baseline_is_a_failure(self):
        self.fails(["check", "--baseline", self.scratch / "absent"], "absent")

    def test_a_library_without_a_function_or_with_another_soname(self):
        library = self.scratch / "lib.so"
        command = [os.environ.get("CC", "cc"), "-shared", "-Wl,-soname,libgpubridge.so.99"]
        source = b"void gb_version(void) {}"
        subprocess.run([*command, "-xc", "-", "-o", library], input=source, check=True)
        self.fails(["check", "--library", library], "lacks gb_buffer_unmap", "SONAME")

    def test_a_removed_function(self):
        self.refuses("gb_buffer_unmap", ("buffer.h", UNMAP, ""))

    def test_a_removed_inline_function(self):
        self.refuses("gb_arg_u16", ("launch.h", "GB_DEFINE_NUMBER_ARG(u16,", "//"))

    def test_a_changed_parameter(self):
        old = "gb_buffer_create(gb_runtime *runtime, uint64_t"
        self.refuses("gb_buffer_create", ("buffer.h", old, old.replace("64", "32")))

    def test_a_parameter_that_loses_const(self):
        self.refuses("gb_buffer_size", ("buffer.h", "gb_buffer_size(const ", "gb_buffer_size("))

    def test_a_changed_callback(self):
        old = "(*gb_shape_function)(void *user,"
        self.refuses("gb_shape_function", ("kernel.h", old, old + "int more,"))

    def test_moved_fields(self):
        self.refuses(
            "offset changed",
            ("buffer.h", "uint64_t row_bytes;", ""),
            ("buffer.h", "uint64_t rows;", "uint64_t rows, row_bytes;"),
        )

    def test_a_retyped_field_beside_an_added_one(self):
        self.refuses("rows", GROW_REGION, ("buffer.h", "uint64_t rows;", "int64_t rows;"))

    def test_a_renamed_field_beside_an_added_one(self):
        self.refuses("rows", GROW_REGION, ("buffer.h", "uint64_t rows;", "uint64_t lines;"))

    def test_a_field_before_the_last(self):
        last = "uint64_t host_pitch_bytes;"
        self.refuses("host_pitch_bytes", ("buffer.h", last, "uint64_t planes;" + last))

    def test_a_field_in_padding_between_fields(self):
        self.refuses("sly", ("buffer.h", "uint32_t struct_size;", "uint32_t struct_size, sly;"))

    def test_a_field_in_padding_at_the_tail(self):
        last = "bool is_optional;"
        self.refuses("sly", ("kernel.h", last, last + "bool sly; uint64_t beyond;"))

    def test_a_grown_frozen_struct(self):
        end = "} gb_metric_bucket;"
        self.refuses("gb_metric_bucket", ("metrics.h", end, "uint64_t more;" + end))

    def test_a_grown_frozen_struct_that_no_function_reaches(self):
        self.refuses("gb_grid", ("kernel.h", "} gb_grid;", "uint64_t more; } gb_grid;"))

    def test_a_grown_struct_that_is_passed_by_value(self):
        baseline = ["--baseline", self.scratch / "by value"]
        self.edit(("buffer.h", UNMAP, UNMAP + "GB_API void gb_take(const gb_region region);"))
        self.passes("update", *baseline)
        self.edit(GROW_REGION)
        self.fails(["check", *baseline], "gb_region", "This breaks")

    def test_a_changed_status(self):
        self.refuses("GB_ERROR_BUSY", ("status.h", "GB_ERROR_BUSY, 11", "GB_ERROR_BUSY, 111"))

    def test_a_changed_flag_beside_an_added_one(self):
        old = "GB_LAUNCH_FALLBACK = 1U << 2,"
        new = "GB_LAUNCH_NEW = 1U << 2, GB_LAUNCH_FALLBACK = 1U << 30,"
        self.refuses("GB_LAUNCH_FALLBACK", ("launch.h", old, new))

    def test_a_renamed_flag(self):
        self.refuses("GB_KERNEL_TRUSTED", ("kernel.h", "GB_KERNEL_TRUSTED =", "GB_KERNEL_SAFE ="))

    def test_a_changed_limit_and_a_removed_macro(self):
        self.edit(
            ("launch.h", "GB_MAX_ARGS 32", "GB_MAX_ARGS 64"),
            ("common.h", "#define GB_WAIT_FOREVER", "//"),
        )
        self.fails(["check"], "GB_MAX_ARGS changed from 32 to 64", "GB_WAIT_FOREVER is gone")

    def test_a_released_header_cannot_become_experimental(self):
        self.refuses("gb_buffer_create", ("buffer.h", "/* ", "/* EXPERIMENTAL: "))
