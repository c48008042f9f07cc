"""Fixtures for the tests of the Python package, which PYTHONPATH must lead to."""

import faulthandler
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
import support

import gpubridge as gb

PATIENCE = 120  # seconds, after which a test is taken to hang


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory):
    """Keeps the developer's policy out of the tests, and the tests out of the developer's cache."""
    directory = tmp_path_factory.mktemp("settings")
    policy = directory / "policy.yaml"
    policy.write_text("backends: [cpu]\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUBRIDGE_POLICY", str(policy))
        patch.setenv("XDG_CACHE_HOME", str(directory))
        yield


@pytest.fixture(autouse=True)
def no_hang():
    faulthandler.dump_traceback_later(PATIENCE, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture
def rt():
    """A runtime with the CPU alone."""
    with gb.Runtime() as runtime:
        yield runtime


@pytest.fixture
def run_python():
    """Runs a script in a new interpreter, which must exit with 0 and print no error."""

    def run(script, status=0):
        command = [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(script)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE / 2)
        assert (done.returncode, done.stderr) == (status, "")
        return done.stdout

    return run


@pytest.fixture
def account(rt):
    """The actor type of account.cl."""
    return rt.register_actor_file(Path(__file__).with_name("account.cl"))


@pytest.fixture
def bank(rt, account):
    """A ring of the accounts 0 to 3. While its buffer is mapped, it handles nothing."""
    ring = rt.ring(account, buffers=[rt.buffer(4, "float32")], queue_capacity=16, grid_size=1)
    ring.spawn_batch(range(4))
    return ring


@pytest.fixture
def paused():
    """`with paused(bank):` keeps that ring from handling messages."""

    def pause(ring):
        ring.settle()
        while ring.stats().is_awake:
            time.sleep(0.001)
        return ring.buffers[0].map()

    return pause


@pytest.fixture
def scale(rt):
    return rt.register("scale", support.SCALE)


@pytest.fixture
def gate(rt):
    gate = support.Gate(rt)
    yield gate
    gate.open()


@pytest.fixture(scope="session")
def opencl_runtime(own_settings):
    """PoCL beside the CPU, with copies forced, so that it stands for a card with its own memory."""
    policy = {"backends": ["opencl", "cpu"], "memory": {"force_staging": True}}
    if not (Path(gb.__file__).parents[2] / "lib/gpubridge/gpubridge-opencl.so").exists():
        pytest.skip("the OpenCL plugin is not built")
    with gb.Runtime(policy=policy) as runtime:
        yield runtime
