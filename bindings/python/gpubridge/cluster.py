"""Kernels and actors on other machines, through NATS. It is experimental, and may change.

Importing it loads libgpubridge-cluster and libnats, or raises ImportError with the reason.
"""

from . import _core
from ._cluster import Cluster
from ._cluster_actors import Actors, ActorsStats
from ._cluster_worker import Worker, WorkerDevice, WorkerInfo, WorkerOptions

_core.load_cluster_library()

__all__ = [
    "Actors",
    "ActorsStats",
    "Cluster",
    "Worker",
    "WorkerDevice",
    "WorkerInfo",
    "WorkerOptions",
]
