"""Run compute kernels on the best device that the machine has.

Importing this package loads no driver. A Runtime does, when it is made.
"""

from . import _core
from ._actor_type import ActorType, Handler
from ._arguments import Local, Output, Param, ParamKind
from ._buffer import Buffer
from ._builtins import Builtins
from ._catalog import Catalog
from ._device import (
    BackendInfo,
    Device,
    DeviceInfo,
    DeviceKind,
    DeviceLoad,
    Health,
    PoolStats,
    Score,
)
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
from ._explain import Basis, Candidate, Explanation, Step, Verdict
from ._export import Export
from ._kernel import Kernel, Language, Variant
from ._metrics import Metric, Metrics, MetricType
from ._options import Access, Division, LaunchOptions, Priority, Retry, Split, WorkOptions
from ._pipeline import BatchCount, BatchFirst, FlowOptions, Items, Pipeline, Results, Summary
from ._policy import Policy
from ._ring import Ring, RingOptions
from ._ring_info import DeadLetter, Record, RingMode, RingStats
from ._runtime import Runtime
from ._sequence import Sequence, SequenceStats
from ._stream import FlowReport, Stream
from ._tenants import TenantInfo, Tenants
from ._trace import Span, SpanClock, SpanKind, SpanWaits, Trace, TraceStats

__version__: str = _core.version

__all__ = [
    "Access",
    "ActorType",
    "AlreadyExistsError",
    "BackendInfo",
    "Basis",
    "BatchCount",
    "BatchFirst",
    "Buffer",
    "Builtins",
    "BusyError",
    "CancelledError",
    "Candidate",
    "Catalog",
    "ClosedError",
    "CompileError",
    "DamagedError",
    "DataLostError",
    "DeadLetter",
    "DependencyError",
    "Device",
    "DeviceFaultError",
    "DeviceInfo",
    "DeviceKind",
    "DeviceLoad",
    "DeviceLostError",
    "Division",
    "DriverError",
    "Error",
    "Event",
    "Explanation",
    "FlowOptions",
    "FlowReport",
    "Export",
    "ForkedError",
    "Handler",
    "HandlerError",
    "Health",
    "InvalidArgumentError",
    "Items",
    "Kernel",
    "KernelError",
    "Language",
    "LaunchOptions",
    "LimitError",
    "Local",
    "Metric",
    "MetricType",
    "Metrics",
    "MismatchError",
    "NoDeviceError",
    "NotFoundError",
    "NotReadyError",
    "OperatingSystemError",
    "OutOfMemoryError",
    "Output",
    "Param",
    "ParamKind",
    "Pipeline",
    "Policy",
    "PolicyError",
    "PoolStats",
    "Priority",
    "QuotaError",
    "Record",
    "Results",
    "Retry",
    "Ring",
    "RingMode",
    "RingOptions",
    "RingStats",
    "Runtime",
    "Score",
    "Sequence",
    "SequenceStats",
    "Span",
    "SpanClock",
    "SpanKind",
    "SpanWaits",
    "Split",
    "Step",
    "Stream",
    "Summary",
    "TenantInfo",
    "Tenants",
    "TimeoutError",
    "Trace",
    "TraceStats",
    "TransientError",
    "UnsupportedError",
    "Variant",
    "Verdict",
    "WorkOptions",
]
