"""Closing that waits for other machines, and so has a time limit."""

import time
from collections.abc import Iterable
from typing import Protocol

from ._errors import Error

PATIENCE_SECONDS = 30.0
HASTY_SECONDS = 1.0  # when Ctrl-C ends a `with` block


class Closable(Protocol):
    def close(self, timeout: float | None = ...) -> None: ...


def leave_block(subject: Closable, exception: tuple[object, ...]) -> None:
    """For __exit__. A failure to close does not take the place of Ctrl-C."""
    if exception[0] is KeyboardInterrupt:
        close_each([subject], HASTY_SECONDS)
    else:
        subject.close()


def close_each(subjects: Iterable[Closable], timeout: float | None) -> list[Error]:
    """They share the time. Gives their failures."""
    deadline = None if timeout is None else time.monotonic() + timeout
    failures = []
    for subject in subjects:
        try:
            subject.close(None if deadline is None else max(0, deadline - time.monotonic()))
        except Error as error:
            failures.append(error)
    return failures
