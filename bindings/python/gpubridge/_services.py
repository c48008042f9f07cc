"""The side of a Runtime that is about the machine: its policy, devices, tenants and reports."""

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any

from . import _core, _log
from ._device import BackendInfo, Device, Health
from ._metrics import Metrics
from ._policy import Policy, PolicyLike, as_capsule
from ._records import build, member
from ._tenants import Tenants
from ._trace import Span, Trace

HealthFunction = Callable[[Device, Health, str], object]


class Services(_core.Runtime):
    _trace: Trace | None = None

    def _start(
        self,
        policy: PolicyLike | None,
        on_health: HealthFunction | None,
        setups: tuple[object, ...] = (),
    ) -> None:
        if on_health is not None and not callable(on_health):
            raise TypeError(f"on_health must be callable, not {type(on_health).__name__}")
        self._on_health = on_health
        self._updating = threading.RLock()  # so that no update undoes another thread's
        listener = _core.listener(None if on_health is None else self)
        try:
            self._open(None if policy is None else as_capsule(policy), (listener, *setups))
        finally:
            _log.flush()

    def _deliver_health(self, selector: str, health: int, reason: str) -> None:
        if self._on_health is not None and not self.closed:
            self._on_health(Device(self, selector), member(Health, health, first=0), reason)

    def _deliver_span(self, *parts: Any) -> None:
        if self._trace is not None:
            self._trace._deliver(*parts)

    def get_policy(self) -> Policy:
        """A copy of the policy in force."""
        return Policy._holding(_core.get_policy(self))

    def set_policy(self, policy: PolicyLike) -> None:
        """Put a whole policy in force for later work: keys that it lacks get their defaults.

        A change to a key that is fixed at the start, such as `backends`, raises PolicyError. After
        any failure the old policy stays.
        """
        _core.set_policy(self, as_capsule(policy))

    def update_policy(self, settings: Mapping[str, object]) -> None:
        """Change some keys of the policy in force, and leave the rest.

        It is then no longer a file's, so reload_policy needs a path.
        """
        self.__enter__()  # a forked child must not wait for its parent's lock
        with self._updating:
            policy = self.get_policy()
            policy.update(settings)
            self.set_policy(policy)

    def reload_policy(self, path: str | os.PathLike[str] | None = None) -> None:
        """Put in force what a file now holds: by default, the one that the policy came from."""
        _core.reload_policy(self, *(() if path is None else (os.fsencode(path),)))

    @property
    def devices(self) -> tuple[Device, ...]:
        """Each card once, under its preferred backend, in order of discovery."""
        return tuple(Device(self, routes[0]) for routes in _core.list_devices(self))

    @property
    def backends(self) -> tuple[BackendInfo, ...]:
        """The backends that were tried, in order of preference, and why any did not start."""
        return tuple(build(BackendInfo, fields) for fields in _core.list_backends(self))

    def find_device(self, selector: str = "auto") -> Device:
        """The best-scoring usable device that matches, or NoDeviceError with the reason."""
        return Device(self, _core.find_device(self, selector))

    @property
    def tenants(self) -> Tenants:
        """The tenants by name, with define() and remove()."""
        return Tenants(self)

    def metrics(self) -> Metrics:
        """Take a snapshot of the metrics. It calls no driver and waits for no work."""
        return Metrics(self)

    def trace(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        on_span: Callable[[Span], object] | None = None,
        sample_rate: float | None = None,
        contexts_only: bool = False,
        isolate: bool = False,
        buffer_bytes: int | None = None,
    ) -> Trace:
        """Trace the work submitted from now on, to a file for Perfetto, to `on_span`, or both.

        `on_span` is called on a thread of the runtime's. `sample_rate` is the share to trace of
        work that has no `trace=` context, and `contexts_only` traces none of that. `isolate` sends
        each launch to its device alone, so that its times are the device's own.
        """
        if on_span is not None and not callable(on_span):
            raise TypeError(f"on_span must be callable, not {type(on_span).__name__}")
        trace = Trace(self, on_span)
        earlier = self._trace
        if earlier is None or not earlier._is_on:
            self._trace = trace  # first, since spans may come before the call returns
        trace._start(file, sample_rate, buffer_bytes, isolate, contexts_only)
        return trace

    def set_log_level(self, level: int | str, component: str | None = None) -> None:
        """Replace the policy's `log.level`, for one component or all, with a level of `logging`."""
        _core.set_log_level(self, component, _log.library_level(level))

    def stall_report(self) -> str:
        """What is waiting now, and on what, for people to read."""
        return _core.stall_report(self)

    def monitor_report(self) -> str:
        """The resource monitor's account of the run so far. It needs `monitor.enabled`."""
        return _core.monitor_report(self)
