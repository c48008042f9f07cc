"""python.fused: Black-Scholes on 16M options, as one kernel and as NumPy's many passes."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from harness import Failed, Figures, Side, compare, open_runtime
from numpy.typing import NDArray

Floats = NDArray[np.float32]

OPTIONS = 16 << 20
RATE = 0.02
VOLATILITY = 0.3
BLOCK = 1 << 16  # NumPy's temporaries stay in the cache, and its calls are still long
SERIES = [
    0.39894228 * c for c in (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153)
]
TOLERANCE = 1e-4  # on prices of up to 100


def normal_cdf(d: Floats, out: Floats, k: Floats, series: Floats) -> None:
    np.abs(d, out=k)
    k += 1 / 0.2316419
    np.divide(1 / 0.2316419, k, out=k)
    np.multiply(k, SERIES[0], out=series)
    for coefficient in SERIES[1:]:
        series += coefficient
        series *= k
    np.square(d, out=out)
    out *= -0.5
    np.exp(out, out=out)
    out *= series
    # |(d > 0) - tail| has no branch: np.where and np.copysign are several times slower.
    np.greater(d, 0, out=k)
    np.subtract(k, out, out=out)
    np.abs(out, out=out)


def price_with_numpy(
    spot: Floats, strike: Floats, years: Floats, call: Floats, put: Floats
) -> None:
    """In float32 throughout, in blocks, and with no allocation in the loop."""
    spread, d, discounted, share, k, series = np.empty((6, BLOCK), np.float32)
    blocks = (array.reshape(-1, BLOCK) for array in (spot, strike, years, call, put))
    for s, x, t, c, p in zip(*blocks, strict=True):
        np.sqrt(t, out=spread)
        spread *= VOLATILITY
        np.divide(s, x, out=d)
        np.log(d, out=d)
        np.multiply(t, RATE + VOLATILITY**2 / 2, out=k)
        d += k
        d /= spread
        np.multiply(t, -RATE, out=discounted)
        np.exp(discounted, out=discounted)
        discounted *= x
        normal_cdf(d, share, k, series)
        np.multiply(s, share, out=c)
        d -= spread
        normal_cdf(d, share, k, series)
        share *= discounted
        c -= share
        np.subtract(c, s, out=p)
        p += discounted


def exact_prices(s: float, x: float, t: float) -> tuple[float, float]:
    spread = VOLATILITY * math.sqrt(t)
    d1 = (math.log(s / x) + (RATE + VOLATILITY**2 / 2) * t) / spread
    n1, n2 = (math.erfc(-d / math.sqrt(2)) / 2 for d in (d1, d1 - spread))
    discounted = x * math.exp(-RATE * t)
    return s * n1 - discounted * n2, discounted * (1 - n2) - s * (1 - n1)


def check(inputs: list[Floats], ours: Floats, theirs: Floats) -> None:
    """Each side against the closed form on a sample, and against the other on all."""
    for index in range(0, OPTIONS, 4099):
        expected = exact_prices(*(float(array[index]) for array in inputs))
        for name, prices in (("gpubridge", ours), ("NumPy", theirs)):
            if not np.abs(prices[:, index] - expected).max() <= TOLERANCE:
                raise Failed(f"{name} prices option {index} at {prices[:, index]}, not {expected}")
    theirs -= ours
    worst = np.abs(theirs, out=theirs).max()
    if not worst <= TOLERANCE:
        raise Failed(f"the two sides differ by up to {worst}")


def measure() -> Figures:
    random = np.random.default_rng(1)
    inputs = [
        random.random(OPTIONS, np.float32) * np.float32(high - low) + np.float32(low)
        for low, high in ((5, 30), (1, 100), (0.25, 10))
    ]
    spot, strike, years = inputs
    our_prices, their_prices = np.full((2, 2, OPTIONS), np.nan, np.float32)
    runtime, device = open_runtime()
    with runtime:
        source = Path(__file__).with_name("black_scholes.cl").read_text()
        price = runtime.register("black_scholes", source)

        def run_ours(repeats: int) -> None:
            for _ in range(repeats):
                price(RATE, VOLATILITY, spot, strike, years, *our_prices, size=OPTIONS)

        def run_theirs(repeats: int) -> None:
            for _ in range(repeats):
                price_with_numpy(spot, strike, years, *their_prices)

        ours, theirs = Side(run_ours), Side(run_theirs)
        compare(ours, theirs, rest_seconds=0.002)
    check(inputs, our_prices, their_prices)
    return Figures(device, ours.median_seconds * 1e3, theirs.median_seconds * 1e3)
