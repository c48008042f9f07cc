"""Other libraries' CUDA tensors as a launch's arguments."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from . import _core, _dlpack
from ._arguments import Output, Param
from ._buffer import Buffer
from ._errors import DependencyError, Error
from ._options import Access


@dataclass(frozen=True)
class _Use:
    key: int | str
    tensor: _dlpack.Tensor
    writes: bool


def _overlapping(uses: list[_Use]) -> list[list[_Use]]:
    """Those that share memory must be views of one wrap."""
    groups: list[list[_Use]] = []
    end = 0
    for use in sorted(uses, key=lambda use: use.tensor.address):
        if use.tensor.address >= end:
            groups.append([])
        groups[-1].append(use)
        end = max(end, use.tensor.address + use.tensor.nbytes)
    return groups


def _find_uses(params: Sequence[Param], given: dict[int | str, object]) -> list[_Use]:
    uses = []
    for index, param in enumerate(params):
        key = index if index in given else param.name
        value = given.get(key)
        value = value.array if isinstance(value, Output) else value
        if param.access is not None and _dlpack.is_on_cuda(value):
            use = _Use(key, _dlpack.take(value), param.access != Access.READ)
            use.tensor.check_wrappable(use.writes, param._label)
            uses.append(use)
    return uses


@contextlib.contextmanager
def _closing(wrap: Buffer) -> Iterator[Buffer]:
    """A launch's own failure says more than its wrap's."""
    try:
        yield wrap
    except Exception:
        with contextlib.suppress(Error):
            wrap.close()
        raise
    except BaseException:  # Ctrl-C, which must not wait for the kernel
        wrap._close_later()
        raise
    with contextlib.suppress(DependencyError):  # the Event has that failure
        wrap.close()


def call_with_wraps(
    call: Callable[..., object],
    runtime: _core.Runtime,
    params: Sequence[Param],
    args: Sequence[object],
    kwargs: dict[str, Any],
) -> object:
    """The call's result, once its work is done. NotImplemented if it has no CUDA tensor."""
    given: dict[int | str, object] = dict([*enumerate(args), *kwargs.items()])
    uses = _find_uses(params, given)
    if not uses:
        return NotImplemented
    with contextlib.ExitStack() as stack:
        for group in _overlapping(uses):
            tensors = [use.tensor for use in group]
            access = Access.READ_WRITE if any(use.writes for use in group) else Access.READ
            wrap = stack.enter_context(_closing(Buffer._spanning(runtime, tensors, access)))
            for use in group:
                offset_bytes = use.tensor.address - tensors[0].address
                view = wrap._part(offset_bytes, use.tensor.shape, use.tensor.dtype)
                given[use.key] = Output(view) if isinstance(given[use.key], Output) else view
        return call(*(given[i] for i in range(len(args))), **{key: given[key] for key in kwargs})
