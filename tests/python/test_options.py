"""Each option of a launch reaches the library, or is refused."""

import numpy as np
import pytest
from support import ADD, C_OPTIONS, SCALE, floats, until

import gpubridge as gb


def test_size_has_up_to_three_dimensions_with_x_first(rt):
    ids = rt.register(
        "ids",
        """kernel void ids(global int *v) {
            size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
            v[(z * get_global_size(1) + y) * get_global_size(0) + x] = 100 * z + 10 * y + x;
        }""",
    )
    v = np.zeros((2, 3, 4), np.int32)
    ids(v, size=v.shape[::-1], local=[2, 1])
    assert np.array_equal(v, np.fromfunction(lambda z, y, x: 100 * z + 10 * y + x, v.shape))
    ids(np.zeros(0, np.int32), size=0)


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (TypeError, {"size": None}),
        (TypeError, {"size": 1.0}),
        (OverflowError, {"size": -1}),
        (ValueError, {"size": (1, 1, 1, 1)}),
        (ValueError, {"local": 0}),
        (gb.InvalidArgumentError, {"local": (1, 2)}),
        (gb.NoDeviceError, {"device": "cuda"}),
        (TypeError, {"device": 0}),
        (ValueError, {"timeout": -1}),
        (ValueError, {"timeout": float("nan")}),
        (TypeError, {"retry": 3}),
        (OverflowError, {"retry": gb.Retry(attempts=1 << 32)}),
        (ValueError, {"priority": "utmost"}),
        (gb.NotFoundError, {"tenant": "nobody"}),
        (gb.InvalidArgumentError, {"trace": "00-nonsense"}),
        (TypeError, {"split": True}),
        (gb.InvalidArgumentError, {"split": gb.Split({})}),
    ],
)
def test_a_bad_option_is_refused_and_nothing_runs(scale, error, options):
    v = floats(1)
    with pytest.raises(error):
        scale(v, 2, **{"size": 1} | options)
    scale(v, 3, size=1)
    assert v.tolist() == [3]


def test_keywords_can_be_made_at_run_time(scale):
    v = floats(1)
    scale(v, **{name.lower(): 1 + (name == "K") for name in ("SIZE", "K")})
    assert v.tolist() == [2]


def test_fallback_takes_the_cpu_for_an_absent_device(scale):
    event = scale.launch(floats(1), 2, size=1, device="cuda", fallback=True)
    event.wait()
    assert event.device == "cpu:0"


def test_a_timeout_raises_while_the_kernel_still_runs(rt, gate):
    gate.kernel.prepare()
    with pytest.raises(gb.TimeoutError):
        gate.call(floats(1), timeout=0.01)
    gate.open()
    rt.wait()


def test_a_cancelled_transaction_restores_its_array(gate):
    v = floats(1)
    event = gate.launch(v, transactional=True)
    until(gate.has_begun)
    assert event.cancel()
    gate.open()
    with pytest.raises(gb.CancelledError):
        event.wait()
    assert v.tolist() == [1]


def test_a_retry_rule_sets_the_number_of_attempts(rt):
    source = """#include <gpubridge/kernel.h>
    gb_status flaky(const gb_call *call) {
        static int calls;
        return call->fail(GB_ERROR_TRANSIENT, "call %d", ++calls);
    }"""
    flaky = rt.register(
        "flaky", variants=[gb.Variant("c", source, options=C_OPTIONS)], signature=""
    )
    with pytest.raises(gb.TransientError, match="call 7"):
        flaky(size=1, retry=gb.Retry(attempts=7, backoff=0, other_devices=False))


def test_a_launch_is_charged_to_its_tenant():
    policy = {"tenants": [{"name": "batch", "weight": 1, "max_queued": 1}]}
    with gb.Runtime(policy=policy) as rt:
        scale, v = rt.register("scale", SCALE), rt.buffer(1, np.float32)
        with v.map():
            scale.launch(v, 2, size=1, tenant="batch", priority=gb.Priority.LOW)
            scale.launch(v, 2, size=1, priority="high")
            with pytest.raises(gb.QuotaError):
                scale.launch(v, 2, size=1, tenant="batch")


def test_a_split_launch_brings_every_part_home(opencl_runtime):
    add = opencl_runtime.register("add", ADD, private=True)
    a, total = floats(4096), np.zeros(4096, np.float32)
    split = gb.Split({"a": gb.Division(), "sum": gb.Division()}, {"cpu": 1, "opencl": 1})
    add(a, a, gb.Output(total), size=len(a), split=split)
    assert np.array_equal(total, 2 * a)
    with pytest.raises(TypeError, match="is const"):
        add(gb.Output(a), a, total, size=len(a))
