"""A runtime's catalog of kernels."""

from collections.abc import Iterator, Mapping

from . import _core
from ._kernel import Kernel


class Catalog(Mapping[str, Kernel]):
    """A runtime's kernels by ID, the built-ins included.

    `del` frees an ID for another kernel. Handles and launches of the old one go on working.
    """

    def __init__(self, runtime: _core.Runtime) -> None:
        self._runtime = runtime

    def __repr__(self) -> str:
        size = "(closed)" if self._runtime.closed else f"of {len(self)} kernels"
        return f"<gpubridge.Catalog {size}>"

    def __iter__(self) -> Iterator[str]:
        return iter(_core.kernel_ids(self._runtime))

    def __len__(self) -> int:
        return len(_core.kernel_ids(self._runtime))

    def __contains__(self, id: object) -> bool:
        return id in _core.kernel_ids(self._runtime)

    def __getitem__(self, id: str) -> Kernel:
        return Kernel._find(self._runtime, id)

    def __delitem__(self, id: str) -> None:
        _core.kernel_remove(self._runtime, id)
        if (builtins := vars(self._runtime).get("builtins")) is not None:
            builtins._kernels.pop(id, None)
