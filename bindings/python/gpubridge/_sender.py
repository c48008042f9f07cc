"""The methods that send to a ring's or a cluster's actors, and wait on the calling thread."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _core, _errors
from ._actor_type import ActorType, Ids, pack_ids
from ._mailroom import Mailroom
from ._ring_info import Record


class Sender(_core.Sender):
    _type: ActorType
    _mailroom: Mailroom

    def _begin_close(self) -> None:
        if hasattr(self, "_mailroom"):  # Ctrl-C can cut __init__ short
            self._mailroom.end()

    def tell(
        self, id: int, handler: str, message: object = None, *, timeout: float | None = None
    ) -> None:
        """Queue a message for an actor.

        A full queue raises TimeoutError after `timeout` seconds, or BusyError if that is 0.
        """
        found = self._type._find(handler)
        self._tell(id, found._kind, found._message.pack(message), timeout)

    def tell_batch(
        self, ids: Ids, handler: str, messages: object = None, *, timeout: float | None = None
    ) -> None:
        """Queue a message for each ID, in order. Contiguous arrays are read where they lie.

        It stops at the first that it cannot send. The exception's `taken` says how many it did.
        """
        found, packed = self._type._find(handler), pack_ids(ids)
        codec = found._message
        self._send_batch(
            packed, found._kind, codec.pack_many(messages, len(packed)), codec.size, timeout
        )

    def ask(
        self, id: int, handler: str, message: object = None, *, timeout: float | None = None
    ) -> Any:
        """Send a message, and wait for the reply. A refusal raises HandlerError, with its `code`.

        After TimeoutError or Ctrl-C the message may still be handled, and its reply is dropped.
        """
        found = self._type._find(handler)
        reply = found._reply
        return reply.unpack(
            self._ask(id, found._kind, found._message.pack(message), timeout, reply.size)
        )

    def ask_batch(
        self, ids: Ids, handler: str, messages: object = None, *, timeout: float | None = None
    ) -> Any:
        """Ask each ID, and give an array of the replies.

        If some fail, the first one's exception is raised, with the `replies` and `statuses` of all.
        """
        found, packed = self._type._find(handler), pack_ids(ids)
        message, reply, count = found._message, found._reply, len(packed)
        data = message.pack_many(messages, count)
        replies = np.zeros(count * reply.size, np.uint8)
        statuses = np.zeros(count, np.int32)
        try:
            self._ask_batch(
                packed, found._kind, data, message.size, timeout, replies, reply.size, statuses
            )
        except _errors.Error as error:
            if statuses.any():
                error.replies, error.statuses = reply.unpack_many(replies), statuses
            raise
        return reply.unpack_many(replies)

    def drain(self, most: int | None = None, *, timeout: float | None = 0) -> list[Record]:
        """Take the records that handlers have emitted, each actor's in order.

        If there is none it waits for `timeout` seconds, or for ever with None, and may give [].
        """
        return self._mailroom.drain(self, most, timeout)

    def fileno(self) -> int:
        """For select and the like: it is readable when `drain` may have records, or when there is
        room again after BusyError. Never read or close it."""
        return self._descriptor()
