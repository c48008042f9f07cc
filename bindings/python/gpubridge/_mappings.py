"""Who is in each `map` block, for the waits that the library cannot trace to a thread.

Its mapping is held by the thread that made it, and by the asyncio task that was running there. A
DLPack export is not listed, since its consumer may end it at any time, on any thread.
"""

import asyncio
import threading
import weakref
from typing import TypeAlias

from . import _core
from ._options import Access

# Bytes of a buffer: an object that all of its views share, and their offsets in the whole.
Span: TypeAlias = tuple[object, range]


class _Made(threading.local):
    """Any thread may free a mapping, and so take it from the set, in one atomic step."""

    def __init__(self) -> None:
        self.mappings: set[weakref.ref[BlockMapping]] = set()


_made = _Made()


class BlockMapping(_core.Mapping):
    """The mapping of a `with buffer.map(access)` block."""

    def __init__(self, span: Span, access: Access) -> None:
        self._span = span
        self._access = access
        task = asyncio.current_task() if asyncio._get_running_loop() is not None else None
        self._task = None if task is None else weakref.ref(task)
        _made.mappings.add(weakref.ref(self, _made.mappings.discard))

    def conflicts_with(self, span: Span, access: Access) -> bool:
        (storage, own), (other_storage, other) = self._span, span
        overlaps = max(own.start, other.start) < min(own.stop, other.stop)
        return storage is other_storage and overlaps and {access, self._access} != {Access.READ}


def of_this_thread() -> list[BlockMapping]:
    mappings = (each() for each in _made.mappings.copy())
    return [each for each in mappings if each is not None and not each.closed]


def of_this_task() -> list[BlockMapping]:
    task = asyncio.current_task()
    return [each for each in of_this_thread() if task and each._task and each._task() is task]
