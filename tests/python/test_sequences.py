"""Sequences of launches."""

import asyncio

import numpy as np
import pytest

import gpubridge as gb


def test_replays_repeat_the_launches_in_order(rt):
    x, total = rt.buffer(4, np.float32), rt.buffer(1, np.float32)
    step = rt.sequence().add("saxpy", 2, rt.wrap(np.ones(4, np.float32)), x)
    step.add(rt.kernels["sum"], x, out=total)
    assert total.read() == 0
    step()
    step.launch(device="cpu", priority="high").wait()

    async def main():
        await step.launch()

    asyncio.run(main())
    assert total.read() == 24
    assert step.stats().launches >= 6


def test_bad_launches_and_options_are_refused(rt):
    x = rt.buffer(4, np.float32)
    with rt.sequence() as step:
        with pytest.raises(TypeError, match="must be a Buffer"):
            step.add("saxpy", 2, np.ones(4, np.float32), x)
        with pytest.raises(gb.InvalidArgumentError):
            step.add("saxpy", 2, x[1:], x)
        with pytest.raises(TypeError, match="option"):
            step.add("saxpy", 2, x, x, timeout=1)
        with pytest.raises(TypeError, match="size"):
            step(size=4)
        step()
        assert step.stats().launches == 0
    with pytest.raises(gb.ClosedError):
        step()
