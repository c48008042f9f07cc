"""An exception for each status of the C library."""

import builtins
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import NDArray


class Error(Exception):
    """The base of the exceptions that gpubridge defines."""

    status: int | None = None
    """The C library's gb_status, where one stands behind the exception."""

    taken: int | None = None
    """From Ring.tell_batch: how many of the messages were sent."""

    statuses: NDArray[np.int32] | None = None
    """From Ring.ask_batch: the `status` of each ask's exception, or 0 where it has a reply."""

    replies: NDArray[Any] | None = None
    """With `statuses`: the replies, which are zeros for the asks that failed."""

    _by_status: ClassVar[dict[int, type["Error"]]] = {}

    def __init_subclass__(cls, status: int | None = None) -> None:
        if status is not None:
            cls.status = status
            Error._by_status[status] = cls


class ClosedError(Error, ValueError):
    """The object, or its runtime, has been closed."""


class NotReadyError(Error, builtins.TimeoutError, status=1):
    """A wait ran out of time. The work goes on."""


class InvalidArgumentError(Error, ValueError, status=2):
    """An argument is not valid."""


class NotFoundError(Error, KeyError, status=3):
    """Nothing has that name."""

    __str__ = Exception.__str__  # KeyError would put the sentence in quotes


class AlreadyExistsError(Error, status=4):
    """That name is taken."""


class PolicyError(Error, ValueError, status=5):
    """The policy is not valid."""


class CompileError(Error, status=6):
    """A kernel does not compile. The message has the file, line and column."""


class LimitError(Error, status=7):
    """A stated limit is exceeded."""


class UnsupportedError(Error, status=8):
    """The device or backend cannot do that."""


class NoDeviceError(Error, status=9):
    """No device can take the work."""


class OutOfMemoryError(Error, MemoryError, status=10):
    """There is no memory for it, on any device that it may use."""


class BusyError(Error, status=11):
    """The call would have had to wait, or to wait for ever."""


class KernelError(Error, status=12):
    """A kernel failed."""


class DependencyError(Error, status=13):
    """The work that should have produced these bytes failed."""


class DataLostError(Error, status=14):
    """The only copy of these bytes was on a lost device."""


class DeviceLostError(Error, status=15):
    """The device is lost."""


class TransientError(Error, status=16):
    """The driver failed in a way that may pass."""


class TimeoutError(Error, builtins.TimeoutError, status=17):
    """The work ran out of time, and has been called off. An ask may still be handled."""


class DriverError(Error, status=18):
    """The driver failed."""


class CancelledError(Error, status=19):
    """The work was cancelled."""


class ForkedError(Error, status=20):
    """The object belongs to the parent process."""


class OperatingSystemError(Error, OSError, status=21):
    """The operating system refused."""


class HandlerError(Error, status=22):
    """The actor's handler refused."""

    code: int = 0
    """What it gave to gb_refuse."""


class DamagedError(Error, status=23):
    """The file is damaged, or is of another kind."""


class MismatchError(Error, status=24):
    """The file was saved for something else."""


class DeviceFaultError(DeviceLostError, status=25):
    """The device is lost, and a kernel may be the cause."""


class QuotaError(Error, status=26):
    """The tenant's quota or limit is exceeded."""


def from_status(status: int, message: str) -> Error:
    error = Error._by_status.get(status, Error)(message)
    error.status = status
    return error


def raise_closed(what: str) -> NoReturn:
    raise ClosedError(f"the {what} is closed")
