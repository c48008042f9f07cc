"""The connection to a cluster, from which its workers and actors are reached."""

from __future__ import annotations

import atexit
import logging
import os
import time
import weakref
from typing import NoReturn, Unpack

from . import _core, _log
from ._actor_type import ActorType
from ._cluster_actors import Actors
from ._cluster_closing import PATIENCE_SECONDS, close_each, leave_block
from ._cluster_worker import Worker, WorkerInfo, WorkerOptions, describe_worker, serving
from ._kernel import StrPath
from ._mailroom import check_timeout
from ._runtime import Runtime

_EXIT_PATIENCE_SECONDS = 5.0  # for all clusters together
_logger = logging.getLogger("gpubridge.cluster")
_made: weakref.WeakSet[Cluster] = weakref.WeakSet()
_clients: weakref.WeakSet[Runtime] = weakref.WeakSet()  # that have workers as devices


@atexit.register
def _close_all() -> None:
    deadline = time.monotonic() + _EXIT_PATIENCE_SECONDS
    for failure in close_each([*_made, *serving], _EXIT_PATIENCE_SECONDS):
        _logger.warning("at exit: %s", failure)
    # Workers would otherwise keep their memory, and be unable to drain, until they are missed.
    for runtime in list(_clients):
        runtime._close_in_haste(max(0, deadline - time.monotonic()))


class _Secrets(tuple[object, ...]):
    def __repr__(self) -> str:
        return "<secrets>"


class Cluster(_core.Cluster):
    """A connection to the NATS servers at `url`: "nats://host:4222", or several with commas.

    It reconnects for as long as it takes. Clusters with other names share nothing. `timeout` is for
    connecting, and for each request to a server. `replicas` is how many servers keep each stream
    that this node has to create. Log in with a `user` and `password`, a `token` or a
    `credentials_file`. "tls://" or any of the three PEM files makes TLS a must.
    """

    _name = ""

    def __init__(
        self,
        url: str,
        name: str = "default",
        *,
        user: str | None = None,
        password: str | None = None,
        token: str | None = None,
        credentials_file: StrPath | None = None,
        ca_file: StrPath | None = None,
        certificate_file: StrPath | None = None,
        key_file: StrPath | None = None,
        client: str | None = None,
        replicas: int = 1,
        timeout: float = 5,
    ) -> None:
        secrets = _Secrets((url, password, token))
        del url, password, token  # some tracebacks show each frame's variables
        if timeout == 0 or replicas == 0:
            raise ValueError("`timeout` and `replicas` cannot be 0")
        self._actors: weakref.WeakSet[Actors] = weakref.WeakSet()
        self._workers: weakref.WeakSet[Worker] = weakref.WeakSet()
        files = (credentials_file, ca_file, certificate_file, key_file)
        paths = [None if file is None else os.fsencode(file) for file in files]
        level = _log.library_level(_logger.getEffectiveLevel())
        try:
            self._connect(secrets, name, client, user, *paths, replicas, timeout, level)
        finally:
            _log.flush()
        self._name = name
        _made.add(self)

    def __repr__(self) -> str:
        return f"<gpubridge.cluster.Cluster '{self._name}'{' (closed)' if self.closed else ''}>"

    def __exit__(self, *exception: object) -> None:
        leave_block(self, exception)

    @property
    def runtime(self) -> NoReturn:
        raise AttributeError("a cluster belongs to no runtime")

    @property
    def name(self) -> str:
        """Of the cluster."""
        return self._name

    def close(self, timeout: float | None = PATIENCE_SECONDS) -> None:
        """Close its actors and then its workers, within `timeout` seconds, and raise any failure.

        A runtime keeps the devices that it was given.
        """
        check_timeout(timeout)
        failures = close_each([*self._actors, *self._workers], timeout)
        super().close()
        _log.flush()
        if failures:
            raise failures[0]

    def check(self) -> None:
        """Raise TransientError while it is reconnecting. It asks no server.

        InvalidArgumentError: a server has ended it for good, as when the credentials are revoked.
        """
        self._check()

    def workers(self) -> tuple[WorkerInfo, ...]:
        """Those that are alive, in order of name."""
        return tuple(describe_worker(*parts) for parts in self._list_workers())

    def serve(self, runtime: Runtime, **options: Unpack[WorkerOptions]) -> Worker:
        """Offer the runtime's kernels and actor types to the cluster, in the background.

        `kernels` has patterns of IDs, and `types` has actor types: by default, all of each. If a
        worker of that `name` has died, this waits for its lease to end.
        """
        worker = Worker(self, runtime, **options)
        self._workers.add(worker)
        return worker

    def add_devices(self, runtime: Runtime) -> None:
        """Make each worker a device of the runtime, now and as others join.

        Their backend is "cluster". Kernels that only workers have join the runtime's catalog.
        """
        self._add_devices(runtime)
        _clients.add(runtime)

    def actors(self, type: ActorType | str, *, timeout: float | None = 5) -> Actors:
        """Reach the actors of a type, whose dtypes come from the cluster or from `with_dtypes`.

        Raises NotFoundError if no worker has ever offered it, nor does in `timeout` seconds.
        """
        actors = Actors(self, type, timeout=timeout)
        self._actors.add(actors)
        return actors
