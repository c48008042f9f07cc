from collections.abc import Sequence
from typing import Any, Literal, Self, overload

from numpy.typing import NDArray

from . import _errors, _event, _runtime
from ._options import DeviceLike, HasName, PriorityLike, Retry, Split
from ._parts import Description

version: str

def begin_exit() -> None: ...
def set_event_class(cls: type[Event], /) -> None: ...

class Object:
    @property
    def closed(self) -> bool: ...
    @property
    def runtime(self) -> _runtime.Runtime: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

class Runtime(Object):
    def _open(self, policy: object, setups: tuple[object, ...], /) -> None: ...
    def _wait(self, timeout: float | None, /) -> None: ...
    def _close_in_haste(self, timeout: float, /) -> None: ...

class Buffer(Object):
    def _create(self, runtime: Runtime, size_bytes: int, /) -> None: ...
    def _set_element(self, sample: NDArray[Any], /) -> None: ...
    def _wrap(self, runtime: Runtime, memory: memoryview, access: int, /) -> None: ...
    def _view(self, parent: Buffer, offset_bytes: int, size_bytes: int, /) -> None: ...
    @overload
    def _transfer(self, array: NDArray[Any], is_read: bool, waits: Literal[True], /) -> None: ...
    @overload
    def _transfer(
        self, array: NDArray[Any], is_read: bool, waits: Literal[False], /
    ) -> _event.Event: ...

class Mapping(Object):
    def map(self, buffer: Buffer, access: int, /) -> memoryview: ...  # in fact Pages

class Kernel(Object):
    def __call__(
        self,
        /,
        *args: object,
        size: int | Sequence[int] | None = None,
        local: int | Sequence[int] | None = None,
        device: DeviceLike | None = None,
        fallback: bool | None = None,
        timeout: float | None = None,
        retry: Retry | None = None,
        priority: PriorityLike | None = None,
        tenant: str | HasName | None = None,
        transactional: bool | None = None,
        trace: str | None = None,
        split: Split | None = None,
        **kwargs: object,
    ) -> None: ...
    def launch(
        self,
        /,
        *args: object,
        size: int | Sequence[int] | None = None,
        local: int | Sequence[int] | None = None,
        device: DeviceLike | None = None,
        fallback: bool | None = None,
        timeout: float | None = None,
        retry: Retry | None = None,
        priority: PriorityLike | None = None,
        tenant: str | HasName | None = None,
        transactional: bool | None = None,
        trace: str | None = None,
        split: Split | None = None,
        **kwargs: object,
    ) -> _event.Event: ...
    def _open_found(self, runtime: Runtime, id: str, /) -> None: ...
    def _open_new(
        self,
        runtime: Runtime,
        id: str,
        signature: str | None,
        summary: str | None,
        flags: int,
        variants: tuple[tuple[object, ...], ...],
        /,
    ) -> None: ...
    def _describe(
        self,
    ) -> tuple[
        str,
        str,
        str | None,
        bool,
        tuple[tuple[str, int, int, int, int, int, bool, Description | None], ...],
    ]: ...
    def _prepare(self, selector: str, /) -> None: ...

class Bell:
    def fileno(self) -> int: ...
    def take(self) -> list[int]: ...

class Event:
    def _wait(self, timeout: float | None, /) -> bool: ...
    def _failure(self) -> _errors.Error | None: ...
    def _cancel(self) -> bool: ...
    def _follow(self, bell: Bell, token: int, /) -> bool: ...
    def _device(self) -> str | None: ...
