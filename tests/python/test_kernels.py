"""Registering kernels, and what they say of themselves."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import C_OPTIONS, SCALE, floats

import gpubridge as gb

FILL = "kernel void fill(global int *v) { v[get_global_id(0)] = VALUE; }"

NATIVE_NEGATE = """#include <gpubridge/kernel.h>
gb_status negate(const gb_call *call) {
    float *v = call->args[0].data;
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        if (v[i] == 13) return call->fail(GB_ERROR_KERNEL, "item %d is unlucky", (int)i);
        v[i] = -v[i];
    }
    return GB_OK;
}
"""


def test_a_kernel_describes_itself(rt):
    kernel = rt.register(
        "demo/mix",
        "kernel void mix2(global const short *a, global void *b, local int *c, uchar2 d) {}",
        summary="Mixes",
    )
    assert (kernel.id, kernel.summary, kernel.has_own_size) == ("demo/mix", "Mixes", False)
    assert [(p.name, p.kind, p.dtype, p.access) for p in kernel.params] == [
        ("a", gb.ParamKind.BUFFER, np.dtype(np.int16), gb.Access.READ),
        ("b", gb.ParamKind.BUFFER, None, gb.Access.READ_WRITE),
        ("c", gb.ParamKind.LOCAL, np.dtype(np.int32), None),
        ("d", gb.ParamKind.VALUE, np.dtype((np.uint8, 2)), None),
    ]
    assert f"demo/mix({kernel.signature})" in repr(kernel)


def test_a_mistake_in_source_names_its_place(rt):
    with pytest.raises(gb.CompileError, match=r"broken:2:\d+"):
        rt.register("broken", "kernel void broken(global int *v) {\n v[0] = missing; }")


def test_an_id_is_taken_unless_the_kernel_is_private(rt, scale):
    with pytest.raises(gb.AlreadyExistsError):
        rt.register("scale", SCALE)
    v = floats(2)
    rt.register("scale", SCALE, private=True)(v, 2, size=2)
    assert v.tolist() == [2, 4]


@pytest.mark.parametrize("how", [{"defines": {"VALUE": "3 + 4"}}, {"options": "-DVALUE=7"}])
def test_options_reach_the_compiler(rt, how):
    v = np.zeros(2, np.int32)
    rt.register("fill", FILL, **how)(v, size=2)
    assert v.tolist() == [7, 7]


@pytest.mark.parametrize(
    ("value", "expected"), [(r"'\\' + 1", 93), ("'\"'", 34), (r"'\"'", 34), (np.True_, 1)]
)
def test_a_macro_arrives_as_it_was_written(rt, value, expected):
    v = np.zeros(1, np.int32)
    rt.register("fill", FILL, defines={"VALUE": value})(v, size=1)
    assert v[0] == expected


def test_a_native_variant_runs_on_its_backend(opencl_runtime):
    native = gb.Variant("opencl_c", FILL, defines={"VALUE": 7})
    fill = opencl_runtime.register("fill", variants=[native], signature="int *v", private=True)
    v = np.zeros(2, np.int32)
    fill(v, size=2, device="opencl")
    assert v.tolist() == [7, 7]


def test_a_file_finds_its_includes_and_names_its_kernel(rt, tmp_path):
    (tmp_path / "value.h").write_text("#define VALUE 7\n")
    text = f'#include "value.h"\r\n{FILL}\r\n{SCALE}'
    (tmp_path / "fill.cl").write_text(text, encoding="utf-8-sig")
    v = np.zeros(2, np.int32)
    rt.register_file(tmp_path / "fill.cl")(v, size=2)
    assert v.tolist() == [7, 7]
    assert rt.register_file(tmp_path / "fill.cl", entry="scale").id == "scale"
    with pytest.raises(gb.Error, match="absent.cl"):
        rt.register_file(tmp_path / "absent.cl")


def test_a_native_variant_comes_first_and_can_fail(rt, tmp_path):
    (tmp_path / "negate.c").write_text(NATIVE_NEGATE, encoding="utf-8-sig")
    native = gb.Variant("c", file=tmp_path / "negate.c", options=C_OPTIONS)
    negate = rt.register("negate", "kernel void negate(global float *v) {}", variants=[native])
    negate.prepare("cpu")
    v = floats(3)
    negate(v, size=3)
    assert v.tolist() == [-1, -2, -3]
    with pytest.raises(gb.KernelError, match="item 0 is unlucky"):
        negate(floats(1, 13), size=1)


def test_prepare_gives_the_compilers_log(rt):
    kernel = rt.register("bad", variants=[gb.Variant("c", "nonsense here")], signature="int n")
    with pytest.raises(gb.CompileError, match="nonsense"):
        kernel.prepare()


@pytest.mark.parametrize(
    ("error", "arguments", "keywords"),
    [
        (ValueError, ("a\0b", SCALE), {}),
        (gb.InvalidArgumentError, ("no spaces", SCALE), {}),
        (TypeError, ("k", Path("k.cl")), {}),
        (TypeError, ("k",), {}),
        (gb.CompileError, ("k", SCALE + "\0 junk"), {}),
        (gb.InvalidArgumentError, ("k", SCALE), {"options": "--nonsense"}),
        (TypeError, ("k",), {"variants": [SCALE]}),
        (TypeError, ("k",), {"variants": [gb.Variant("c")]}),
        (TypeError, ("k",), {"variants": [gb.Variant("c", Path("k.c"))]}),
        (ValueError, ("k",), {"variants": [gb.Variant("c", "", defines={"T": "long int"})]}),
        (ValueError, ("k",), {"variants": [gb.Variant("fortran", "")]}),
    ],
)
def test_a_bad_registration_is_refused(rt, error, arguments, keywords):
    with pytest.raises(error):
        rt.register(*arguments, **keywords)


def test_every_status_has_an_exception_of_its_own():
    header = Path(__file__).parents[2] / "include/gpubridge/status.h"
    statuses = {int(n) for n in re.findall(r"X\(GB_\w+, (\d+),", header.read_text())} - {0}
    exported = [getattr(gb, name) for name in gb.__all__ if name.endswith("Error")]
    assert sorted(e.status for e in exported if e.status is not None) == sorted(statuses)
