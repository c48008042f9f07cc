"""Passes the library's log to the loggers gpubridge.runtime, gpubridge.device and so on."""

import logging
import os
import threading

from . import _core

LEVELS = (logging.ERROR, logging.WARNING, logging.INFO, logging.DEBUG)  # gb_log_level, from 1

# The library prints nothing unasked, so logging's handler of last resort must not either.
logging.getLogger("gpubridge").addHandler(logging.NullHandler())

_in_order = threading.RLock()


def _forget_lock() -> None:
    global _in_order
    _in_order = threading.RLock()


os.register_at_fork(after_in_child=_forget_lock)


def flush() -> None:
    """Log all that the library has queued."""
    with _in_order:
        while (message := _core.take_log_message()) is not None:
            level, component, text = message
            logging.getLogger(f"gpubridge.{component}").log(LEVELS[level - 1], "%s", text)


def library_level(level: int | str) -> int:
    """The gb_log_level that lets through what a logger of that level would."""
    if isinstance(level, str):
        names = logging.getLevelNamesMapping() | {"OFF": logging.CRITICAL}
        if level.upper() not in names:
            raise ValueError(f"{level!r} is not off, error, warning, info or debug")
        level = names[level.upper()]
    return sum(level <= known for known in LEVELS)
