"""Devices, backends, tenants and explanations, on the CPU and on simulated GPUs."""

import queue
from pathlib import Path

import numpy as np
import pytest

import gpubridge as gb

PLUGINS = Path(gb.__file__).parents[2] / "lib" / "gpubridge-test"
X = np.ones(1000, np.float32)


@pytest.fixture
def simulated():
    """A policy with three simulated GPUs."""
    if not (PLUGINS / "gpubridge-sim.so").exists():
        pytest.skip("the simulated backend is only in a build tree")
    return gb.Policy({"backends": ["sim", "cpu"], "plugins.path": [PLUGINS]})


def test_the_cpu_describes_itself(rt):
    (cpu,) = rt.devices
    assert cpu == rt.find_device() == cpu.routes[0]
    assert (str(cpu), cpu.backend, cpu.kind) == ("cpu:0", "cpu", gb.DeviceKind.CPU)
    assert rt.backends == (gb.BackendInfo(name="cpu", device_count=1, unavailable_reason=None),)
    rt.builtins.vector_add(X, X, device=cpu)
    info = cpu.info()
    assert (info.launches, info.health, info.usable, info.pci) == (1, "good", True, None)
    assert "float64" in info.capabilities
    score = info.score
    assert score.total == pytest.approx(
        score.speed * score.memory * score.queue * score.reliability
    )
    load = cpu.load()
    assert load.source == "cpu" and load.power_watts is None
    assert cpu.blas()
    cpu.selftest()
    rt.close()
    assert "cpu:0" in repr(cpu)
    with pytest.raises(gb.ClosedError):
        cpu.info()


def test_bad_selectors_are_refused(rt):
    with pytest.raises(gb.NoDeviceError):
        rt.find_device("gpu")
    with pytest.raises(gb.Error, match="cpu:x"):
        rt.find_device("cpu:x")


def test_a_gpu_counts_its_copies_and_its_memory(simulated):
    with gb.Runtime(policy=simulated) as rt:
        gpu = rt.find_device("sim:0")
        assert gpu.kind == "discrete-gpu" and len(rt.devices) == 4
        web = rt.tenants.define("web")
        y = rt.to_buffer(X)
        rt.builtins.saxpy(2, y, y, device=gpu, tenant=web)
        assert gpu.info().uploaded_bytes == X.nbytes
        assert gpu.pool_stats().used_bytes >= X.nbytes
        assert gpu.tenant_memory("web") + gpu.tenant_memory("default") >= X.nbytes
        assert (y.read() == 3).all()
        y.close()
        rt.update_policy({"devices.exclude": ["sim:0"]})
        gpu.trim()
        assert gpu.pool_stats().held_bytes == 0
        assert not gpu.info().usable


def test_a_pipeline_runs_on_gpus(simulated):
    with gb.Runtime(policy=simulated) as rt:
        pipeline = rt.pipeline("f4").add("vector-add", gb.Items(), gb.Items(), gb.Results("f4"))
        assert (pipeline.run(X, device="gpu", batch_items=100) == 2).all()
        assert pipeline.report.device.startswith("sim:")


def test_a_device_that_hangs_is_reported(simulated):
    simulated.set("health.hang_time", "1ms")
    changes = queue.SimpleQueue()
    large = np.ones(1 << 24, np.float32)
    with gb.Runtime(policy=simulated, on_health=lambda *change: changes.put(change)) as rt:
        gpu = rt.find_device("sim:0")
        while gpu.info().health == gb.Health.GOOD:
            rt.builtins.vector_add(large, large, device=gpu, fallback=True)
        device, health, reason = changes.get()
        assert device == gpu and health in (gb.Health.LOST, gb.Health.RETIRED) and reason


def test_an_explanation_runs_nothing_and_names_each_device(simulated):
    with gb.Runtime(policy=simulated) as rt:
        y = X.copy()
        explanation = rt.kernels["saxpy"].explain(2, X, y, device="sim:1")
        (step,) = explanation.steps
        assert (step.kernel, step.device, explanation.error) == ("saxpy", "sim:1", None)
        chosen, *others = step.candidates
        assert chosen.verdict == gb.Verdict.CHOSEN and chosen.basis == gb.Basis.GUESSED
        assert 0 < chosen.copy_seconds <= chosen.finish_seconds < 1
        assert [other.verdict for other in others] == [gb.Verdict.SELECTOR] * 3
        assert "sim:1" in str(explanation)
        assert (y == 1).all()
        refused = rt.kernels["saxpy"].explain(2, X, y[1:])
        assert isinstance(refused.error, gb.InvalidArgumentError)


def test_tenants_are_a_mapping_with_limits(rt):
    web = rt.tenants.define("web", weight=3, priority="high", memory_quota_bytes=1 << 20)
    assert (web.weight, web.priority, web.max_queued) == (3, gb.Priority.HIGH, None)
    assert list(rt.tenants) == ["default", "web"]
    assert "nobody" not in rt.tenants and "" not in rt.tenants
    rt.builtins.vector_add(X, X, tenant=web)
    with pytest.raises(gb.QuotaError):
        rt.builtins.sort(rt.buffer(1 << 20, np.float32), tenant="web")
    after = rt.tenants["web"]
    assert after.launches >= 1 and after.refusals >= 1
    rt.tenants.remove("web")
    with pytest.raises(KeyError, match="web"):
        rt.tenants["web"]


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"weight": 0}, gb.InvalidArgumentError),
        ({"weight": -1}, OverflowError),
        ({"weight": 1.5}, TypeError),
        ({"max_queued": 0}, ValueError),
        ({"priority": "soon"}, ValueError),
    ],
)
def test_a_bad_tenant_is_refused(rt, settings, error):
    with pytest.raises(error):
        rt.tenants.define("web", **settings)
    assert "web" not in rt.tenants
