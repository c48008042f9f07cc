"""Sequences: a series of launches that is captured once, and replayed with one call."""

from dataclasses import dataclass
from typing import Self, Unpack

from . import _core
from ._event import Event
from ._kernel import Kernel
from ._options import WorkOptions, check_work_options
from ._records import build


@dataclass(frozen=True, kw_only=True)
class SequenceStats:
    launches: int
    """That replays have come to. A plan counts as its steps."""
    recorded_launches: int
    """That have gone to a driver as part of a CUDA graph or a Vulkan command buffer."""
    recordings: int


class Sequence(_core.LaunchSequence):
    """Launches to be replayed, which Runtime.sequence makes. Call it, as a kernel is called."""

    def __init__(self, runtime: _core.Runtime) -> None:
        self._ids: list[str] = []
        self._arguments: list[object] = []
        self._create(runtime)

    def __repr__(self) -> str:
        closed = " (closed)" if self.closed else ""
        return f"<gpubridge.Sequence of {len(self._ids)} launches{closed}>"

    def add(self, kernel: Kernel | str, /, *args: object, **keywords: object) -> Self:
        """Check a launch and put it at the end, and return the sequence. Nothing runs.

        Arguments, `size` and `local` are as for a call of the kernel, with Buffers in place of
        arrays. Values are copied now, and buffers are read by each replay.
        """
        if isinstance(kernel, str):
            kernel = self.runtime.kernels[kernel]
        self._add(kernel, args, keywords)
        self._ids.append(kernel.id)
        # A wrap that was collected would be closed, and replays refused.
        self._arguments += (*args, *keywords.values())
        return self

    def __call__(self, **options: Unpack[WorkOptions]) -> None:
        """Replay all the launches, and wait for them."""
        self._replay(True, check_work_options(options))

    def launch(self, **options: Unpack[WorkOptions]) -> Event:
        """Submit a replay. Its Event ends when all the launches have, with the first failure."""
        return self._replay(False, check_work_options(options))

    def stats(self) -> SequenceStats:
        """How many launches its replays have made, and how many of those were recorded."""
        return build(SequenceStats, self._stats())
