"""The runtime, from which everything else is made."""

import atexit
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike, NDArray

from . import _core
from ._buffer import Buffer, ShapeLike, as_array
from ._kernel import Defines, Kernel, Language, StrPath, Variant
from ._options import Access, AccessLike

atexit.register(_core.begin_exit)

# How long a `with` block that Ctrl-C ends waits for kernels that cannot be stopped, in seconds.
_PATIENCE_AFTER_INTERRUPT = 1.0


class Runtime(_core.Runtime):
    """The owner of devices, kernels and buffers. Closing it finishes its work and closes those."""

    def __init__(self, policy: object = None) -> None:
        self._open(policy, ())

    def __repr__(self) -> str:
        return f"<gpubridge.Runtime{' (closed)' if self.closed else ''} at {id(self):#x}>"

    def __exit__(self, *exception: object) -> None:
        if exception[0] is KeyboardInterrupt:
            self._close_in_haste(_PATIENCE_AFTER_INTERRUPT)
        else:
            self.close()

    def wait(self, timeout: float | None = None) -> None:
        """Wait for all work submitted so far, or raise NotReadyError after `timeout` seconds.

        A launch's failure is raised by its Event and its outputs, not here.
        """
        self._wait(timeout)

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
    ) -> Kernel:
        """Add a kernel to the catalog, from portable OpenCL C, native variants or both.

        `source` is checked now, and compiled when a device first needs it. `entry`, `defines` and
        `options` are for it. With only native variants the kernel needs a `signature`. A private
        kernel stays out of the catalog.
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
        elif entry is not None or defines or options:
            raise TypeError(
                "`entry`, `defines` and `options` are for `source`; a Variant has its own"
            )
        return Kernel(self, id, every, signature=signature, summary=summary, private=private)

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
    ) -> Kernel:
        """`register` for a file of portable source. The ID is by default `entry`, or its stem."""
        portable = Variant(
            Language.PORTABLE, file=path, entry=entry, defines=defines, options=options
        )
        id = id if id is not None else entry or Path(path).stem
        return Kernel(self, id, [*variants, portable], summary=summary, private=private)

    def buffer(self, shape: ShapeLike, dtype: DTypeLike) -> Buffer:
        """Make a Buffer of zeros, which takes memory only where and when it is used."""
        return Buffer(self, shape, dtype)

    def to_buffer(self, array: NDArray[Any]) -> Buffer:
        """Make a Buffer that holds a copy of an array."""
        source = as_array(array, "what is copied")
        buffer = Buffer(self, source.shape, source.dtype)
        buffer.write(source)
        return buffer

    def wrap(self, array: NDArray[Any], access: AccessLike = Access.READ_WRITE) -> Buffer:
        """Make a Buffer of an array's own memory, without a copy.

        Until the Buffer is closed, which brings the array up to date, reach it only through that.
        """
        return Buffer._wrapping(self, array, access)
