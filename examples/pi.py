"""Estimates pi with a pipeline, which makes random points on every device and counts them there.

python examples/pi.py [POINTS]
"""

import argparse
import asyncio

import numpy as np

import gpubridge as gb

SOURCE = """
kernel void throw_dart(ulong first, global uint *hit)
{
    ulong z = (first + get_global_id(0) + 1) * 0x9e3779b97f4a7c15UL; /* SplitMix64 */
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9UL;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebUL;
    z ^= z >> 31;
    float x = (uint)z * 0x1p-32f;
    float y = (uint)(z >> 32) * 0x1p-32f;
    hit[get_global_id(0)] = x * x + y * y < 1.0f;
}
"""


async def estimate(points: int) -> float:
    with gb.Runtime() as rt:
        darts = rt.pipeline(None)  # no input: the first stage makes the items
        darts.add(rt.register("throw_dart", SOURCE), gb.BatchFirst(), gb.Results(np.uint32))
        darts.add("sum/u32", gb.Items(), gb.Summary(np.uint64))
        hits = 0
        async for batch_hits in darts.stream(count=points):  # the loop stays free meanwhile
            hits += int(batch_hits)
        for device in rt.devices:
            print(f"{device.selector}  {device.name}: {device.info().launches} launches")
    return 4 * hits / points


def main() -> None:
    parser = argparse.ArgumentParser(description="Estimates pi from random points.")
    parser.add_argument("points", type=int, nargs="?", default=10**9)
    points = parser.parse_args().points
    if not 0 < points < 2**64:
        parser.error("the number of points is from 1 to 2^64 - 1")
    print(f"pi is about {asyncio.run(estimate(points)):.5f}")


if __name__ == "__main__":
    main()
