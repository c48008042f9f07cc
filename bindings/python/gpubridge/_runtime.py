"""The runtime, from which everything else is made."""

import atexit

from . import _core

atexit.register(_core.begin_exit)


class Runtime(_core.Runtime):
    """The owner of devices, kernels and buffers. Closing it finishes its work and closes those."""

    def __init__(self, policy: object = None) -> None:
        self._open(policy, ())

    def __repr__(self) -> str:
        return f"<gpubridge.Runtime{' (closed)' if self.closed else ''} at {id(self):#x}>"

    def wait(self, timeout: float | None = None) -> None:
        """Wait for all work submitted so far, or raise NotReadyError after `timeout` seconds.

        A launch's failure is raised by its Event and its outputs, not here.
        """
        self._wait(timeout)
