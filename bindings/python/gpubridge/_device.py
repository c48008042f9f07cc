"""Devices and backends: what was found, how it ranks, and how it is doing."""

from dataclasses import dataclass
from enum import StrEnum

from . import _core
from ._records import build, member, nested


class DeviceKind(StrEnum):
    CPU = "cpu"
    DISCRETE_GPU = "discrete-gpu"
    INTEGRATED_GPU = "integrated-gpu"
    SOFTWARE = "software"
    """A GPU interface that runs on the CPU, such as llvmpipe or PoCL."""


class Health(StrEnum):
    """docs/health.md says what moves a device from one of these to another."""

    GOOD = "good"
    FAILING = "failing"
    """It gets only work that has nowhere else to go, until it recovers."""
    LOST = "lost"
    """Its memory is gone, and it gets no work until it has been reset."""
    RETIRED = "retired"
    """Lost for as long as the runtime lasts."""


@dataclass(frozen=True, kw_only=True)
class Score:
    """A ranking for people and for first guesses. `total` is the product of the rest."""

    total: float
    speed: float
    """Estimated from the hardware. A CPU core is about 10."""
    memory: float
    """0.5 when full, and 1 when empty."""
    queue: float
    """1 when idle, falling toward 0 as launches wait."""
    reliability: float
    """1 less the recent error rate."""


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """A device's facts, counts and score at one moment."""

    selector: str
    name: str
    backend: str
    kind: DeviceKind
    driver_version: str
    uuid: str | None
    pci: str | None
    usable: bool
    """Whether a selector that names it can run work there."""
    unused_reason: str | None
    """Why automatic placement passes it over, if it does."""
    compute_units: int
    max_local_size: int
    capabilities: frozenset[str]
    """Names such as "float64"."""
    memory_bytes: int
    free_memory_bytes: int
    max_buffer_bytes: int
    queue_depth: int
    launches: int
    errors: int
    error_rate: float
    faults: int
    uploaded_bytes: int
    downloaded_bytes: int
    score: Score
    health: Health


@dataclass(frozen=True, kw_only=True)
class BackendInfo:
    """A backend that the runtime tried to start."""

    name: str
    device_count: int
    unavailable_reason: str | None


@dataclass(frozen=True, kw_only=True)
class PoolStats:
    """The memory that the runtime holds on a device."""

    limit_bytes: int
    held_bytes: int
    """Taken from the driver."""
    used_bytes: int
    """Given to buffers."""
    peak_held_bytes: int
    peak_used_bytes: int
    requests: int
    driver_allocations: int
    driver_frees: int
    evictions: int
    compacted_bytes: int
    snapshot_bytes: int


@dataclass(frozen=True, kw_only=True)
class DeviceLoad:
    """How much a card is in use. Shares run from 0 to 1, and None is what no sensor gives."""

    is_busy: bool | None
    """Whether other programs use more of it than `threshold`."""
    source: str
    total: float | None
    outside: float | None
    """The total, less this process and the other members of its ledger."""
    threshold: float
    is_lower_bound: bool
    used_memory_bytes: int | None
    memory_bytes: int | None
    temperature_celsius: float | None
    power_watts: float | None
    age_seconds: float


class Device:
    """One way to reach a processor: a card through one backend. Pass it as `device=`."""

    def __init__(self, runtime: _core.Runtime, selector: str) -> None:
        self._runtime = runtime
        self._info = _read_info(runtime, selector)

    def __repr__(self) -> str:
        return f"<gpubridge.Device {self.selector} {self.name!r}>"

    def __str__(self) -> str:
        return self.selector

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Device):
            return NotImplemented
        return self._runtime is other._runtime and self.selector == other.selector

    def __hash__(self) -> int:
        return hash(self.selector)

    @property
    def selector(self) -> str:
        """What names this device alone, such as "cuda:1"."""
        return self._info.selector

    @property
    def name(self) -> str:
        return self._info.name

    @property
    def backend(self) -> str:
        return self._info.backend

    @property
    def kind(self) -> DeviceKind:
        return self._info.kind

    @property
    def routes(self) -> tuple["Device", ...]:
        """The same card through each backend that reaches it, the preferred one first."""
        card = next(card for card in _core.list_devices(self._runtime) if self.selector in card)
        return tuple(Device(self._runtime, selector) for selector in card)

    def info(self) -> DeviceInfo:
        """Its facts, counts, score and health, as they are now."""
        return _read_info(self._runtime, self.selector)

    def pool_stats(self) -> PoolStats:
        """The memory that the runtime holds there now."""
        return build(PoolStats, _core.device_pool(self._runtime, self.selector))

    def load(self, timeout: float | None = None) -> DeviceLoad:
        """The latest reading of the card's sensors.

        A first reading takes about 50 ms. NotReadyError is raised if that is past `timeout`.
        """
        fields = _core.device_load(self._runtime, self.selector, timeout)
        is_busy = (None, False, True)[fields.pop("state")]
        known = {name: None if value == -1 else value for name, value in fields.items()}
        return build(DeviceLoad, known, is_busy=is_busy)

    def tenant_memory(self, tenant: str) -> int:
        """The bytes that are charged to a tenant on this card."""
        return _core.tenant_memory(self._runtime, self.selector, tenant)

    def blas(self) -> str:
        """Whose code runs a large `sgemm` there, in words for people. It may load that library."""
        return _core.device_blas(self._runtime, self.selector)

    def trim(self) -> None:
        """Give the pool's unused blocks back to the driver."""
        _core.device_trim(self._runtime, self.selector)

    def selftest(self) -> None:
        """Run a built-in of each family there, and raise KernelError if a result is wrong."""
        _core.device_selftest(self._runtime, self.selector)


def _read_info(runtime: _core.Runtime, selector: str) -> DeviceInfo:
    fields = _core.device_info(runtime, selector)
    bits = (1 << n for n in range(64) if fields["capabilities"] >> n & 1)
    return build(
        DeviceInfo,
        fields,
        kind=member(DeviceKind, fields["kind"], first=1),
        health=member(Health, fields["health"], first=0),
        uuid=fields["uuid"] or None,
        pci=fields["pci"] or None,
        capabilities=frozenset(filter(None, map(_core.capability_name, bits))),
        score=nested(Score, fields, "score"),
    )
