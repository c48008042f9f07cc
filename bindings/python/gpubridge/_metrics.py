"""Snapshots of a runtime's metrics. docs/metrics.md lists them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Final

from . import _core
from ._records import member


class MetricType(StrEnum):
    COUNTER = "counter"
    GAUGE = "gauge"
    HISTOGRAM = "histogram"


@dataclass(frozen=True, kw_only=True)
class Metric:
    """One series."""

    name: str
    type: MetricType
    help: str
    labels: Mapping[str, str]
    value: float
    """A histogram's is the sum of all that it has counted."""
    buckets: tuple[tuple[float, int], ...]
    """A histogram's upper bounds, rising to infinity, each with the count up to there."""


class Metrics:
    """A runtime's metrics at one instant. Iterating gives each Metric. It outlives the runtime."""

    CONTENT_TYPE: Final[str] = _core.METRICS_CONTENT_TYPE
    """For the HTTP response that carries text()."""

    def __init__(self, runtime: _core.Runtime) -> None:
        self._capsule = _core.metrics_collect(runtime)

    def __repr__(self) -> str:
        return f"<gpubridge.Metrics of {len(self)} series>"

    def __iter__(self) -> Iterator[Metric]:
        return iter(self._series)

    def __len__(self) -> int:
        return len(self._series)

    @cached_property
    def _series(self) -> list[Metric]:
        return [
            Metric(
                name=name,
                type=member(MetricType, kind, first=1),
                help=meaning,
                labels=dict(labels),
                value=value,
                buckets=tuple(buckets),
            )
            for name, kind, meaning, labels, value, buckets in _core.metrics_series(self._capsule)
            if kind <= len(MetricType)
        ]

    def sum(self, name: str, /, **labels: str) -> float:
        """Add up the series of that name that have all of `labels`.

        With none the sum is 0. A name that no runtime could give raises NotFoundError.
        """
        return _core.metrics_sum(self._capsule, name, labels)

    def text(self) -> str:
        """All of it in Prometheus's text format."""
        return _core.metrics_text(self._capsule)
