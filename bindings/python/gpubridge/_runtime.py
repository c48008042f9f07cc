"""The runtime, from which everything else is made."""

import atexit
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Unpack

from numpy.typing import DTypeLike

from . import _core, _flow, _log, _ring, _trace
from ._actor_type import ActorType, register_actor_type
from ._buffer import Buffer, ShapeLike, as_array
from ._builtins import Builtins
from ._catalog import Catalog
from ._dlpack import AnyArray, SupportsDLPack
from ._kernel import Defines, Kernel, Language, StrPath, Variant
from ._options import Access, AccessLike
from ._pipeline import Pipeline
from ._policy import PolicyLike
from ._ring import Ring, RingOptions
from ._sequence import Sequence
from ._services import HealthFunction, Services

# They run from the last to the first.
atexit.register(_log.flush)
atexit.register(_core.begin_exit)
atexit.register(_trace.close_all)
atexit.register(_ring.settle_all)
atexit.register(_flow.stop_all)

# How long a `with` block that Ctrl-C ends waits for kernels that cannot be stopped, in seconds.
_PATIENCE_AFTER_INTERRUPT = 1.0


class Runtime(Services):
    """The owner of devices, kernels and buffers. Closing it finishes its work and closes those.

    `policy` is a Policy, a mapping or a path: by default the file that GPUBRIDGE_POLICY names, or
    else the defaults. `on_health(device, health, reason)` is told of each change in a device's
    health, on a thread of the runtime's.
    """

    def __init__(
        self, policy: PolicyLike | None = None, *, on_health: HealthFunction | None = None
    ) -> None:
        self._start(policy, on_health)

    def __repr__(self) -> str:
        return f"<gpubridge.Runtime{' (closed)' if self.closed else ''} at {id(self):#x}>"

    def __exit__(self, *exception: object) -> None:
        if exception[0] is KeyboardInterrupt:
            self._close_in_haste(_PATIENCE_AFTER_INTERRUPT)
        else:
            super().__exit__(*exception)

    def close(self) -> None:
        """Finish its work, and close all that it has made. Closing again does nothing."""
        try:
            super().close()
        finally:
            _log.flush()

    def wait(self, timeout: float | None = None) -> None:
        """Wait for all work submitted so far, or raise NotReadyError after `timeout` seconds.

        A launch's failure is raised by its Event and its outputs, not here.
        """
        self._wait(timeout)

    @property
    def kernels(self) -> Catalog:
        """The catalog: each kernel by its ID."""
        return Catalog(self)

    @cached_property
    def builtins(self) -> Builtins:
        """The built-in kernels, as functions of arrays: `rt.builtins.sort(x)`."""
        return Builtins(self)

    def pipeline(self, dtype: DTypeLike | None, shape: int | tuple[int, ...] = ()) -> Pipeline:
        """Make a Pipeline with no stages, for items of this dtype and shape.

        With None it has no input, and its first stage works from BatchFirst.
        """
        return Pipeline(self, dtype, shape)

    def sequence(self) -> Sequence:
        """Make an empty Sequence."""
        return Sequence(self)

    def register(
        self,
        id: str,
        source: str | None = None,
        *,
        entry: str | None = None,
        defines: Defines | None = None,
        options: str = "",
        variants: Iterable[Variant] = (),
        signature: str | None = None,
        summary: str | None = None,
        private: bool = False,
        trusted: bool = False,
    ) -> Kernel:
        """Add a kernel to the catalog, from portable OpenCL C, native variants or both.

        `source` is checked now, and compiled when a device first needs it. `entry`, `defines` and
        `options` are for it. With only native variants the kernel needs a `signature`. A private
        kernel stays out of the catalog. A `trusted` one stays within its buffers and ends, so it
        may be retried on the CPU after a device's fault.
        """
        every = list(variants)
        if source is not None:
            if not isinstance(source, str | bytes):
                raise TypeError(
                    f"`source` is a str, not {type(source).__name__}; register_file takes a path"
                )
            every.append(
                Variant(Language.PORTABLE, source, entry=entry, defines=defines, options=options)
            )
        elif not every:
            raise TypeError("a kernel needs `source` or `variants`; register_file takes a path")
        elif entry is not None or defines or options:
            raise TypeError(
                "`entry`, `defines` and `options` are for `source`; a Variant has its own"
            )
        return Kernel(
            self, id, every, signature=signature, summary=summary, private=private, trusted=trusted
        )

    def register_file(
        self,
        path: StrPath,
        id: str | None = None,
        *,
        entry: str | None = None,
        defines: Defines | None = None,
        options: str = "",
        variants: Iterable[Variant] = (),
        summary: str | None = None,
        private: bool = False,
        trusted: bool = False,
    ) -> Kernel:
        """`register` for a file of portable source. The ID is by default `entry`, or its stem."""
        portable = Variant(
            Language.PORTABLE, file=path, entry=entry, defines=defines, options=options
        )
        id = id if id is not None else entry or Path(path).stem
        return Kernel(
            self, id, [*variants, portable], summary=summary, private=private, trusted=trusted
        )

    def buffer(self, shape: ShapeLike, dtype: DTypeLike) -> Buffer:
        """Make a Buffer of zeros, which takes memory only where and when it is used."""
        return Buffer(self, shape, dtype)

    def to_buffer(self, array: AnyArray) -> Buffer:
        """Make a Buffer that holds a copy of an array."""
        source = as_array(array, "what is copied")
        buffer = Buffer(self, source.shape, source.dtype)
        buffer.write(source)
        return buffer

    def wrap(self, array: AnyArray, access: AccessLike = Access.READ_WRITE) -> Buffer:
        """Make a Buffer of an array's own memory, without a copy.

        Until the Buffer is closed, which brings the array up to date, reach it only through that.
        """
        return Buffer._wrapping(self, array, access)

    def register_actor(
        self,
        id: str,
        source: str,
        *,
        defines: Defines | None = None,
        options: str = "",
        max_sends: int | None = None,
        trusted: bool = False,
    ) -> ActorType:
        """Add an actor type from portable source, which gives its handlers and their dtypes.

        `max_sends` is the most that a handler sends and emits for one message, where the compiler
        cannot count it. The rings of a `trusted` type may go to the CPU after a device's fault.
        """
        if not isinstance(source, str):
            raise TypeError(
                f"`source` is a str, not {type(source).__name__}; register_actor_file takes a path"
            )
        return register_actor_type(self, id, source, None, defines, options, max_sends, trusted)

    def register_actor_file(
        self,
        path: StrPath,
        id: str | None = None,
        *,
        defines: Defines | None = None,
        options: str = "",
        max_sends: int | None = None,
        trusted: bool = False,
    ) -> ActorType:
        """`register_actor` for a file. The ID is by default its stem."""
        id = Path(path).stem if id is None else id
        return register_actor_type(self, id, None, path, defines, options, max_sends, trusted)

    @property
    def actor_types(self) -> Mapping[str, ActorType]:
        """Those that are registered now, by ID."""
        ids = _core.list_actor_types(self)
        return MappingProxyType({id: ActorType(_core.describe_actor_type(self, id)) for id in ids})

    def ring(self, type: ActorType | str, **options: Unpack[RingOptions]) -> Ring:
        """Make an empty Ring for actors of that type, which is compiled for its device."""
        return Ring(self, type, **options)

    def from_dlpack(self, tensor: SupportsDLPack, access: AccessLike | None = None) -> Buffer:
        """`wrap` for another library's array, on the CPU or a CUDA device.

        Work on the Buffer follows what that library has queued. By default the Buffer is writable
        if the array is.
        """
        return Buffer._wrapping(self, tensor, access)
