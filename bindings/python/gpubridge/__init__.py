"""Run compute kernels on the best device that the machine has.

Importing this package loads no driver. A Runtime does, when it is made.
"""

from . import _core
from ._arguments import Local, Output, Param, ParamKind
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
from ._event import Event
from ._kernel import Kernel, Language, Variant
from ._options import Access, Division, LaunchOptions, Priority, Retry, Split, WorkOptions
from ._runtime import Runtime

__version__: str = _core.version

__all__ = [
    "Access",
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
    "Division",
    "DriverError",
    "Error",
    "Event",
    "ForkedError",
    "HandlerError",
    "InvalidArgumentError",
    "Kernel",
    "KernelError",
    "Language",
    "LaunchOptions",
    "LimitError",
    "Local",
    "MismatchError",
    "NoDeviceError",
    "NotFoundError",
    "NotReadyError",
    "OperatingSystemError",
    "OutOfMemoryError",
    "Output",
    "Param",
    "ParamKind",
    "PolicyError",
    "Priority",
    "QuotaError",
    "Retry",
    "Runtime",
    "Split",
    "TimeoutError",
    "TransientError",
    "UnsupportedError",
    "Variant",
    "WorkOptions",
]
