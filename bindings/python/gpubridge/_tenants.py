"""Tenants: the parties that share a runtime's devices. docs/tenants.md explains them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from . import _core
from ._errors import InvalidArgumentError, NotFoundError
from ._options import Priority, PriorityLike
from ._records import build


@dataclass(frozen=True, kw_only=True)
class TenantInfo:
    """A tenant's settings and use at one moment. Pass it, or its name, as `tenant=`."""

    name: str
    weight: int
    memory_quota_bytes: int | None
    max_queued: int | None
    priority: Priority | None
    device_seconds: float
    """On all devices. Each of the CPU's threads counts."""
    launches: int
    queued: int
    memory_bytes: int
    refusals: int
    """Calls and launches that raised QuotaError."""


class Tenants(Mapping[str, TenantInfo]):
    """A runtime's tenants by name. Each look-up gives the figures as they are then."""

    def __init__(self, runtime: _core.Runtime) -> None:
        self._runtime = runtime

    def __repr__(self) -> str:
        return f"<gpubridge.Tenants {'(closed)' if self._runtime.closed else list(self)}>"

    def __iter__(self) -> Iterator[str]:
        return iter(_core.tenant_names(self._runtime))

    def __len__(self) -> int:
        return len(_core.tenant_names(self._runtime))

    def __getitem__(self, name: str) -> TenantInfo:
        if not isinstance(name, str):
            raise NotFoundError(f"a tenant's name is a str, and {name!r} is not")
        try:
            fields = _core.tenant_info(self._runtime, name)
        except InvalidArgumentError as error:
            raise NotFoundError(str(error)) from None
        return build(
            TenantInfo,
            fields,
            memory_quota_bytes=fields["memory_quota_bytes"] or None,
            max_queued=fields["max_queued"] or None,
            priority=Priority(fields["priority"]) if fields["priority"] else None,
        )

    def define(
        self,
        name: str,
        *,
        weight: int = 1,
        memory_quota_bytes: int | None = None,
        max_queued: int | None = None,
        priority: PriorityLike | None = None,
    ) -> TenantInfo:
        """Create a tenant, or replace all the settings of the one with that name.

        Busy tenants get device time in proportion to `weight`. `memory_quota_bytes` is the most
        that it may hold on any one card, and `max_queued` the most launches that it may have
        unfinished; past either, work raises QuotaError. `priority` is for its work that names none.
        """
        if memory_quota_bytes == 0 or max_queued == 0:
            raise ValueError("a tenant's limit is 1 or more, or None for no limit")
        _core.tenant_define(
            self._runtime,
            name,
            weight,
            0 if memory_quota_bytes is None else memory_quota_bytes,
            0 if max_queued is None else max_queued,
            priority,
        )
        return self[name]

    def remove(self, name: str) -> None:
        """Free the name. The tenant's unfinished work goes on."""
        _core.tenant_remove(self._runtime, name)
