"""What a ring tells of itself: its records, its dead letters and its counts."""

import enum
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._errors import Error


class RingMode(enum.Enum):
    """How a ring's kernel gets its messages."""

    RESIDENT = 1
    """It polls, so a message needs no driver call."""
    BATCHED = 2
    """One dispatch handles all that is waiting."""


def _decode(data: bytes, dtype: DTypeLike) -> Any:
    wanted = np.dtype(dtype)
    if wanted.itemsize != len(data):
        raise TypeError(f"there are {len(data)} bytes, but the dtype has {wanted.itemsize}")
    value = np.frombuffer(bytearray(data), wanted)[0]
    return value.item() if wanted.kind in "biuf" else value


@dataclass(frozen=True, slots=True)
class Record:
    """What a handler gave to gb_emit."""

    actor: int
    tag: int
    data: bytes

    def decode(self, dtype: DTypeLike) -> Any:
        """Its value: a Python number, or a NumPy record or array. The sizes must match."""
        return _decode(self.data, dtype)


@dataclass(frozen=True, slots=True, kw_only=True)
class DeadLetter:
    """A message or a record that was accepted, and then could not be delivered."""

    reason: Error
    sender: int | None
    """None for the host."""
    target: int
    """The ID or the key that it was sent to, or a record's tag."""
    handler: str | None
    """None for a record, and for what was sent to a port."""
    port: int | None
    is_record: bool
    data: bytes

    def decode(self, dtype: DTypeLike) -> Any:
        """As Record.decode."""
        return _decode(self.data, dtype)


@dataclass(frozen=True, slots=True)
class RingStats:
    """Counts are since the ring was made, and exact once it has settled. ring.h explains each."""

    mode: RingMode
    device: str
    """Its selector."""
    grid_size: int
    block_size: int
    queue_capacity: int
    state_bytes: int
    is_awake: bool
    is_stalled: bool
    actors: int
    queued: int
    handled: int
    refused: int
    actor_sends: int
    spilled: int
    carried: int
    emitted: int
    dead_letters: int
    timeouts: int
    expired: int
    launches: int
    moves: int
    memory_bytes: int
    checkpoint_bytes: int
    journal_bytes: int
    checkpoints: int
    recoveries: int
