"""Kernels: the ways to make one, and what it says of itself."""

import codecs
import enum
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Literal, Self, TypeAlias

import numpy as np

from . import _arguments, _core, _dlpack, _tensors
from ._arguments import Output, Param
from ._buffer import Buffer
from ._explain import Explanation, make_explanation
from ._options import Access, DeviceLike, member_of, selector_of
from ._parts import refuse_masked

StrPath: TypeAlias = str | os.PathLike[str]
Defines: TypeAlias = Mapping[str, str | int | float]

_PRIVATE, _TRUSTED = 1, 2  # gb_kernel_flags


class Language(enum.IntEnum):
    """What a variant is written in. All but PORTABLE run on one backend."""

    CUDA_C = 3
    PTX = 4
    OPENCL_C = 5
    GLSL = 6
    SPIRV = 7
    PORTABLE = 8
    C = 9


def _define(name: str, value: str | int | float, language: Language) -> str:
    text = str(int(value) if isinstance(value, bool | np.bool_) else value)
    word = f"-D{name}={text}"
    if language == Language.PORTABLE:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"' if re.search(r'[\s"]', word) else word
    if re.search(r"\s", word):
        raise ValueError(
            f"the macro {name!r} has white space, at which a native compiler's options are split; "
            "put a #define in the code"
        )
    return word


def compiler_options(
    defines: Defines | None, options: str, language: Language = Language.PORTABLE
) -> str | None:
    macros = [_define(name, value, language) for name, value in (defines or {}).items()]
    return " ".join([*macros, options]).strip() or None


@dataclass(frozen=True)
class Variant:
    """One form of a kernel's code, from `code` or else from `file`."""

    language: Language | Literal["cuda_c", "ptx", "opencl_c", "glsl", "spirv", "portable", "c"]
    code: str | bytes | None = None
    _: KW_ONLY
    file: StrPath | None = None
    """For portable source, also the name in messages, and where includes are found."""
    entry: str | None = None
    """The function's name, if it is not the kernel's ID."""
    options: str = ""
    """For the compiler."""
    defines: Defines | None = None
    """Macros, which become options."""
    backend: str | None = None
    local: int | Sequence[int] | None = None
    """The only size of group that the code works with."""
    takes_grid: bool = False
    """It takes a gb_grid, so it can run any number of work items and be cut into slices."""
    needs_whole_groups: bool = False
    prefers_whole_groups: bool = False
    items_per_thread: int = 1
    capabilities: int = 0
    """What a device needs to take it."""

    def _packed(self) -> tuple[object, ...]:
        language = member_of(Language, self.language)
        code = self.code
        if not isinstance(code, str | bytes | None):
            raise TypeError(f"`code` is a str or bytes, not {type(code).__name__}")
        if code is None and self.file is None:
            raise TypeError("a Variant needs `code` or `file`")
        if code is None and self.file is not None and language != Language.PORTABLE:
            code = Path(self.file).read_bytes()
            code = code.removeprefix(codecs.BOM_UTF8)
        file = None if self.file is None else os.fsencode(self.file)
        if file is not None and b"\0" in file:
            raise ValueError("the path has a NUL character in it")
        local = list(self.local) if isinstance(self.local, Sequence) else [self.local or 0]
        if len(local) > 3:
            raise ValueError(f"`local` has 1 to 3 dimensions, not {len(local)}")
        flags = (self.takes_grid, self.needs_whole_groups, self.prefers_whole_groups)
        return (
            language,
            sum(1 << bit for bit, is_set in enumerate(flags) if is_set),
            (*local, 0, 0, 0)[:3],
            0 if self.items_per_thread == 1 else self.items_per_thread,
            self.backend,
            code,
            self.entry,
            compiler_options(self.defines, self.options, language),
            file if language == Language.PORTABLE else None,
            self.capabilities,
        )


class Kernel(_core.Kernel):
    """A function that runs on devices. Runtime.register makes one.

    Call it with its arguments, by position or by name, to run it and wait. `launch` gives an Event
    instead. Both take the keywords of LaunchOptions, of which `size` is the number of work items.
    A parameter that has the name of one of those is given by position.
    """

    def __init__(
        self,
        runtime: _core.Runtime,
        id: str,
        variants: Iterable[Variant],
        *,
        signature: str | None = None,
        summary: str | None = None,
        private: bool = False,
        trusted: bool = False,
    ) -> None:
        packed = []
        for variant in variants:
            if not isinstance(variant, Variant):
                raise TypeError(f"expected a Variant, not {type(variant).__name__}")
            packed.append(variant._packed())
        flags = (_PRIVATE if private else 0) | (_TRUSTED if trusted else 0)
        self._open_new(runtime, id, signature, summary, flags, tuple(packed))
        self._learn()

    @classmethod
    def _find(cls, runtime: _core.Runtime, id: str) -> Self:
        kernel = cls.__new__(cls)
        kernel._open_found(runtime, id)
        kernel._learn()
        return kernel

    def _learn(self) -> None:
        self._id, self._signature, self._summary, self._has_own_size, params = self._describe()
        self._params = tuple(_arguments.make_param(self._id, *param) for param in params)

    def __repr__(self) -> str:
        return f"<gpubridge.Kernel {self._id}({self._signature})>"

    @property
    def id(self) -> str:
        """Its name in the catalog."""
        return self._id

    @property
    def signature(self) -> str:
        """Its parameters, as in C."""
        return self._signature

    @property
    def summary(self) -> str:
        """A line for listings."""
        return self._summary or ""

    @property
    def params(self) -> tuple[Param, ...]:
        """Its parameters, with their dtypes."""
        return self._params

    @property
    def has_own_size(self) -> bool:
        """Whether it works out its number of work items, as the built-in kernels do."""
        return self._has_own_size

    def prepare(self, device: DeviceLike = "auto") -> None:
        """Compile and load it now on each device that matches, rather than at its first launch."""
        self._prepare(selector_of(device))

    def explain(self, /, *args: object, **keywords: object) -> Explanation:
        """Say where a call with these arguments and options would run, and why. Nothing runs."""
        return make_explanation(*_core.explain(self, args, keywords))

    # The extension calls the rest, for arguments that are more than plain numbers.

    def _pack(self, index: int, value: object) -> bytes:
        return _arguments.pack(self._params[index], value)

    def _local_bytes(self, index: int, value: object) -> int:
        return _arguments.local_bytes(self._params[index], value)

    def _check_elements(self, index: int, value: Buffer | memoryview) -> None:
        refuse_masked(value, self._params[index]._label)
        array = value if isinstance(value, Buffer | np.ndarray) else np.asarray(memoryview(value))
        _arguments.check_elements(self._params[index], array.dtype, array.shape)

    def _adapt(self, index: int, value: object) -> tuple[object, bool]:
        """An array or a Buffer in place of `value`, and whether the launch overwrites it."""
        param = self._params[index]
        overwrites = isinstance(value, Output)
        if overwrites and param.access == Access.READ:
            raise TypeError(f"{param._label} is const, so it takes no Output")
        value = value.array if isinstance(value, Output) else value
        if not isinstance(value, np.ndarray) and _dlpack.is_producer(value):
            return _dlpack.host_array(value, param._label), overwrites
        if not overwrites:
            raise TypeError(
                f"{param._label} takes an array or a Buffer, {_dlpack.not_an_array(value)}"
            )
        return value, overwrites

    def _launch_with_wraps(
        self, args: tuple[object, ...], kwargs: dict[str, object] | None, waits: bool
    ) -> object:
        call: Callable[..., object] = self.__call__ if waits else self.launch
        return _tensors.call_with_wraps(call, self.runtime, self._params, args, kwargs or {})
