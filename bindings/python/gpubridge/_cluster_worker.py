"""Workers: one that this process runs, and what any has announced."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypedDict, Unpack

from . import _core, _log
from ._actor_type import ActorType
from ._cluster_closing import PATIENCE_SECONDS, leave_block
from ._device import DeviceKind
from ._records import build, member

_NO_KERNELS, _NO_ACTORS, _REPORT_CRASHES = 1, 2, 4  # gb_worker_flags

serving: set[Worker] = set()  # so that one which nobody refers to goes on


@dataclass(frozen=True, kw_only=True)
class WorkerDevice:
    """One of a worker's own devices."""

    selector: str
    """On that worker."""
    name: str
    kind: DeviceKind
    memory_bytes: int
    free_memory_bytes: int
    backlog: int
    """Launches that are placed there and have not finished."""
    speed: float
    """As in Score."""


@dataclass(frozen=True, kw_only=True)
class WorkerInfo:
    """What a worker last announced."""

    name: str
    version: str
    is_draining: bool
    lease_seconds: float
    backlog: int
    kernel_count: int
    client_count: int
    devices: tuple[WorkerDevice, ...]
    shards: Mapping[str, int]
    """For each actor type that it offers, how many of the shards it owns."""


def describe_worker(
    fields: dict[str, Any], devices: list[dict[str, Any]], types: list[tuple[str, int]]
) -> WorkerInfo:
    each = (build(WorkerDevice, d, kind=member(DeviceKind, d["kind"], first=1)) for d in devices)
    return build(WorkerInfo, fields, devices=tuple(each), shards=MappingProxyType(dict(types)))


class WorkerOptions(TypedDict, total=False):
    """The keywords of Cluster.serve. Times are in seconds, and None is the default."""

    name: str | None
    lease: float | None
    kernels: Iterable[str] | None
    types: Iterable[ActorType | str] | None
    shards: int | None
    schema: int | None
    checkpoint_interval: float | None
    memory_bytes: int | None
    client_memory_bytes: int | None
    max_clients: int | None
    report_crashes: bool


def _setting(options: Mapping[str, Any], name: str) -> object:
    """In C, 0 stands for the default."""
    value = options.get(name)
    if value == 0:
        raise ValueError(f"`{name}` cannot be 0; None gives the default")
    return 0 if value is None else value


def _ids(options: Mapping[str, Any], name: str) -> tuple[object, ...] | None:
    given = options.get(name)
    if isinstance(given, str | ActorType):
        raise TypeError(f"`{name}` is a list, even of one")
    return None if given is None else tuple(getattr(each, "id", each) for each in given)


class Worker(_core.Worker):
    """Offers a runtime's kernels and actor types, from threads that need no GIL.

    Cluster.serve makes one. It serves until it, its runtime or its Cluster is closed.
    """

    _name = ""

    def __init__(
        self, cluster: _core.Cluster, runtime: _core.Runtime, **options: Unpack[WorkerOptions]
    ) -> None:
        for name in options.keys() - WorkerOptions.__optional_keys__:
            raise TypeError(f"a worker has no option {name!r}")
        kernels, types = _ids(options, "kernels"), _ids(options, "types")
        try:
            self._start(
                cluster,
                runtime,
                options.get("name"),
                _NO_KERNELS * (kernels == ())
                | _NO_ACTORS * (types == ())
                | _REPORT_CRASHES * bool(options.get("report_crashes")),
                _setting(options, "lease"),
                types or (),
                _setting(options, "shards"),
                0 if options.get("schema") is None else options["schema"],
                _setting(options, "checkpoint_interval"),
                kernels or (),
                _setting(options, "memory_bytes"),
                _setting(options, "client_memory_bytes"),
                _setting(options, "max_clients"),
                PATIENCE_SECONDS,
            )
        finally:
            _log.flush()
        self._name = self._get_name()
        serving.add(self)

    def _begin_close(self) -> None:
        serving.discard(self)

    def __repr__(self) -> str:
        return f"<gpubridge.cluster.Worker '{self._name}'{' (closed)' if self.closed else ''}>"

    def __exit__(self, *exception: object) -> None:
        leave_block(self, exception)

    @property
    def name(self) -> str:
        """In the cluster, and as a device."""
        return self._name

    def close(self, timeout: float | None = PATIENCE_SECONDS) -> None:
        """Take no new work, finish what it has, hand its actors over, and leave.

        It is gone even after TimeoutError, when the others recover as from a crash.
        """
        self._set_patience(timeout)
        super().close()
