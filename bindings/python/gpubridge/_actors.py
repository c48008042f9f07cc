"""The methods that reach a ring's actors, and that a cluster's lack."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._actor_type import Ids, pack_id, pack_ids
from ._mailroom import time_limit
from ._sender_async import STILL_FULL, AsyncSender


class Actors(AsyncSender, _core.Ring):
    def spawn(self, id: int, state: object = None) -> None:
        """Make an actor, with that state or else the ring's default."""
        packed = b"" if state is None else self._type._state.pack(state)
        self._spawn(pack_id(id), packed, len(packed))

    def spawn_batch(self, ids: Ids, states: object = None) -> None:
        """Make all of these actors, or none. `states` has one for each."""
        packed, codec = pack_ids(ids), self._type._state
        if states is None:
            self._spawn(packed, b"", 0)
        else:
            self._spawn(packed, codec.pack_many(states, len(packed)), codec.size)

    def release(self, id: int) -> None:
        """End an actor, after the messages that this thread has sent it."""
        self._release(id)

    def read_state(self, id: int) -> Any:
        """A copy of an actor's state, after the messages that this thread has sent it."""
        codec = self._type._state
        return codec.unpack(self._read_state(id, codec.size))

    def write_state(self, id: int, state: object) -> None:
        """Replace an actor's state, after the messages that this thread has sent it."""
        self._write_state(id, self._type._state.pack(state))

    def ids(self) -> NDArray[np.uint64]:
        """The IDs of all actors, in order."""
        ids = np.empty(0, np.uint64)
        while (count := self._list(ids)) > len(ids):
            ids = np.empty(count + count // 8, np.uint64)  # more may be born meanwhile
        return ids[:count]

    def tell_all(
        self, handler: str, message: object = None, *, timeout: float | None = None
    ) -> None:
        """Queue a message for every actor, or for none."""
        found = self._type._find(handler)
        self._tell_all(found._kind, found._message.pack(message), timeout)

    async def tell_all_async(
        self, handler: str, message: object = None, *, timeout: float | None = None
    ) -> None:
        """As `tell_all`, but a full queue is awaited."""
        found = self._type._find(handler)
        data = found._message.pack(message)
        with self._mailroom.listen(self) as listener:
            async with time_limit(timeout, STILL_FULL):
                await listener.send(lambda: self._tell_all(found._kind, data, 0), timeout)
