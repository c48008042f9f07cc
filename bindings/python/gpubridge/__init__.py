"""Run compute kernels on the best device that the machine has.

Importing this package loads no driver. A Runtime does, when it is made.
"""

from . import _core
from ._buffer import Buffer
from ._errors import (
    AlreadyExistsError,
    BusyError,
    CancelledError,
    ClosedError,
    CompileError,
    DamagedError,
    DataLostError,
    DependencyError,
    DeviceFaultError,
    DeviceLostError,
    DriverError,
    Error,
    ForkedError,
    HandlerError,
    InvalidArgumentError,
    KernelError,
    LimitError,
    MismatchError,
    NoDeviceError,
    NotFoundError,
    NotReadyError,
    OperatingSystemError,
    OutOfMemoryError,
    PolicyError,
    QuotaError,
    TimeoutError,
    TransientError,
    UnsupportedError,
)
from ._runtime import Runtime

__version__: str = _core.version

__all__ = [
    "AlreadyExistsError",
    "Buffer",
    "BusyError",
    "CancelledError",
    "ClosedError",
    "CompileError",
    "DamagedError",
    "DataLostError",
    "DependencyError",
    "DeviceFaultError",
    "DeviceLostError",
    "DriverError",
    "Error",
    "ForkedError",
    "HandlerError",
    "InvalidArgumentError",
    "KernelError",
    "LimitError",
    "MismatchError",
    "NoDeviceError",
    "NotFoundError",
    "NotReadyError",
    "OperatingSystemError",
    "OutOfMemoryError",
    "PolicyError",
    "QuotaError",
    "Runtime",
    "TimeoutError",
    "TransientError",
    "UnsupportedError",
]
