"""The built-in kernels as functions of arrays. docs/builtins.md gives their error bounds."""

from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _dlpack
from ._buffer import Buffer, as_array
from ._kernel import Kernel
from ._options import WorkOptions, check_work_options
from ._parts import refuse_masked

if TYPE_CHECKING:
    from ._runtime import Runtime

Operand: TypeAlias = NDArray[Any] | Buffer | _dlpack.SupportsDLPack
A = TypeVar("A", NDArray[Any], Buffer, _dlpack.SupportsDLPack)
_Form: TypeAlias = NDArray[Any] | Buffer | _dlpack.Tensor

_F32, _U8, _U32, _U64 = (np.dtype(name) for name in ("float32", "uint8", "uint32", "uint64"))
_SUFFIXES = {
    np.dtype(name): suffix
    for name, suffix in {
        "float32": "",
        "float64": "/f64",
        "int32": "/i32",
        "uint32": "/u32",
        "int64": "/i64",
        "uint64": "/u64",
    }.items()
}
_NUMBERS = tuple(_SUFFIXES)


def _look_at(name: str, operand: object) -> _Form:
    """What has the operand's dtype and shape. The launch is given the operand itself."""
    if isinstance(operand, Buffer):
        return operand
    if not isinstance(operand, np.ndarray) and _dlpack.is_on_cuda(operand):
        return _dlpack.take(operand)
    refuse_masked(operand, f"`{name}`")
    return as_array(operand, f"`{name}`")


def _check(
    name: str,
    operand: object,
    dtypes: tuple[np.dtype[Any], ...],
    shape: tuple[int, ...] | None = None,
    ndim: int | None = None,
) -> _Form:
    form = operand if type(operand) is np.ndarray else _look_at(name, operand)
    if form.dtype not in dtypes:
        raise TypeError(f"`{name}` must be {' or '.join(map(str, dtypes))}, not {form.dtype}")
    if shape is not None and form.shape != shape:
        raise ValueError(f"`{name}` must have the shape {shape}, not {form.shape}")
    if ndim is not None and len(form.shape) != ndim:
        raise ValueError(f"`{name}` must be {ndim}-dimensional, and has the shape {form.shape}")
    return form


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype of a sum."""
    return dtype if dtype.kind == "f" else np.dtype(f"{dtype.kind}8")


def _as_stored(matrix: Operand, form: _Form) -> tuple[Operand, bool]:
    """A transposed view needs no copy, since the kernel can read a matrix either way."""
    if isinstance(form, np.ndarray) and not form.flags.c_contiguous:
        return form.T, True
    return matrix, False


def _start(vector: Any, count: NDArray[np.uint64]) -> Any:
    """`out` may be another library's, which then slices it."""
    return vector[: int(count[0])]


class Builtins:
    """The built-in kernels, as Runtime.builtins. Each waits for its result.

    Operands are Buffers, or C-contiguous arrays of any kind that a launch takes, and none is
    converted or broadcast. "Numbers" are float32, float64, int32, uint32, int64 or uint64. Unless
    `out` is given, a result is a Buffer if the first operand is one or is CUDA memory, and else a
    NumPy array. The options are those of a launch.
    """

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._kernels: dict[str, Kernel] = {}  # a look-up would cost more than a small launch

    def vector_add(
        self, a: A, b: Operand, *, out: A | None = None, **options: Unpack[WorkOptions]
    ) -> A:
        """a + b, for float32 of one shape. `out` may be either."""
        form = _check("a", a, (_F32,))
        _check("b", b, (_F32,), form.shape)
        out = self._output(out, form, form.shape, _F32)
        self._run("vector-add", options, a, b, out)
        return out

    def saxpy(self, a: float, x: Operand, y: A, **options: Unpack[WorkOptions]) -> A:
        """y += a * x, in place, for float32 of one shape. It returns y."""
        form = _check("x", x, (_F32,))
        _check("y", y, (_F32,), form.shape)
        self._run("saxpy", options, a, x, y)
        return y

    def dot(self, x: Operand, y: Operand, **options: Unpack[WorkOptions]) -> np.number[Any]:
        """The inner product of two vectors of numbers. Integers are widened to 64 bits."""
        form = _check("x", x, _NUMBERS, ndim=1)
        _check("y", y, (form.dtype,), form.shape)
        return self._reduce("dot" + _SUFFIXES[form.dtype], _widened(form.dtype), options, x, y)

    def sum(self, x: Operand, **options: Unpack[WorkOptions]) -> np.number[Any]:
        """The sum of all the numbers. Integers are widened to 64 bits."""
        form = _check("x", x, _NUMBERS)
        return self._reduce("sum" + _SUFFIXES[form.dtype], _widened(form.dtype), options, x)

    def min(self, x: Operand, **options: Unpack[WorkOptions]) -> np.number[Any]:
        """The least of all the numbers, or NaN if there is one."""
        return self._extreme("min", x, options)

    def max(self, x: Operand, **options: Unpack[WorkOptions]) -> np.number[Any]:
        """The greatest of all the numbers, or NaN if there is one."""
        return self._extreme("max", x, options)

    def histogram(self, data: A, *, out: A | None = None, **options: Unpack[WorkOptions]) -> A:
        """How often each value occurs in uint8 data, as 256 uint32 counts."""
        form = _check("data", data, (_U8,))
        out = self._output(out, form, (256,), _U32)
        self._run("histogram", options, data, out)
        return out

    def softmax(self, x: A, *, out: A | None = None, **options: Unpack[WorkOptions]) -> A:
        """The exponentials of float32, scaled to sum to 1 along the last axis. `out` may be x."""
        form = _check("x", x, (_F32,))
        if not form.shape:
            raise ValueError("`x` has no axis to normalize")
        out = self._output(out, form, form.shape, _F32)
        self._run("softmax", options, x, form.shape[-1] or 1, out)
        return out

    def scan(self, x: A, *, out: A | None = None, **options: Unpack[WorkOptions]) -> A:
        """A vector's running sums, as from numpy.cumsum. Integers are widened to 64 bits."""
        return self._scan("scan", x, out, options)

    def scan_exclusive(self, x: A, *, out: A | None = None, **options: Unpack[WorkOptions]) -> A:
        """scan, with each sum leaving its own element out, so that the first is 0."""
        return self._scan("scan-exclusive", x, out, options)

    def compact(
        self, x: A, flags: Operand, *, out: A | None = None, **options: Unpack[WorkOptions]
    ) -> A:
        """x[flags], for a vector of numbers and one of bool or uint8.

        `out` needs the length of x, and the result is a view of its start.
        """
        form = _check("x", x, _NUMBERS, ndim=1)
        _check("flags", flags, (np.dtype(bool), _U8), form.shape)
        room = self._output(out, form, form.shape, form.dtype)
        kept = np.empty(1, _U64)
        self._run("compact" + _SUFFIXES[form.dtype], options, x, flags, room, kept)
        start: A = _start(room, kept)
        return start

    def gather(
        self, x: A, indices: Operand, *, out: A | None = None, **options: Unpack[WorkOptions]
    ) -> A:
        """x[indices], for a vector of numbers and uint32 indices. One past the end gives 0."""
        x_form = _check("x", x, _NUMBERS, ndim=1)
        indices_form = _check("indices", indices, (_U32,))
        out = self._output(out, x_form, indices_form.shape, x_form.dtype)
        self._run("gather" + _SUFFIXES[x_form.dtype], options, x, indices, out)
        return out

    def reduce_by_key(
        self, keys: A, values: Operand, **options: Unpack[WorkOptions]
    ) -> tuple[A, A]:
        """The key and the sum of each run of equal neighbouring uint32 keys.

        Sort by key first to get one sum for each. Integers are widened to 64 bits.
        """
        keys_form = _check("keys", keys, (_U32,), ndim=1)
        values_form = _check("values", values, _NUMBERS, keys_form.shape)
        run_keys = self._output(None, keys_form, keys_form.shape, _U32)
        sums = self._output(None, keys_form, keys_form.shape, _widened(values_form.dtype))
        runs = np.empty(1, _U64)
        kernel = "reduce-by-key" + _SUFFIXES[values_form.dtype]
        self._run(kernel, options, keys, values, run_keys, sums, runs)
        return _start(run_keys, runs), _start(sums, runs)

    def sort(self, keys: A, *, out: A | None = None, **options: Unpack[WorkOptions]) -> A:
        """A vector of numbers in ascending order, NaNs last. `out` may be `keys`."""
        form = _check("keys", keys, _NUMBERS, ndim=1)
        out = self._output(out, form, form.shape, form.dtype)
        self._run("sort" + _SUFFIXES[form.dtype], options, keys, out)
        return out

    def sort_pairs(
        self,
        keys: A,
        values: Operand,
        *,
        out: tuple[A, A] | None = None,
        **options: Unpack[WorkOptions],
    ) -> tuple[A, A]:
        """The sorted keys, and their uint32 values in the same order. The sort is stable."""
        form = _check("keys", keys, _NUMBERS, ndim=1)
        _check("values", values, (_U32,), form.shape)
        if out is not None and not (isinstance(out, tuple) and len(out) == 2):
            raise TypeError("`out` must be a pair: one for the keys and one for the values")
        sorted_keys = self._output(out[0] if out else None, form, form.shape, form.dtype)
        sorted_values = self._output(out[1] if out else None, form, form.shape, _U32)
        kernel = "sort-pairs" + _SUFFIXES[form.dtype]
        self._run(kernel, options, keys, values, sorted_keys, sorted_values)
        return sorted_keys, sorted_values

    def top_k(self, keys: A, k: int, **options: Unpack[WorkOptions]) -> tuple[A, A]:
        """The k largest of a vector of numbers, in descending order, and their uint32 indices."""
        form = _check("keys", keys, _NUMBERS, ndim=1)
        if not 0 <= k <= form.shape[0]:
            raise ValueError(f"k must be from 0 to {form.shape[0]}, not {k}")
        largest = self._output(None, form, (k,), form.dtype)
        indices = self._output(None, form, (k,), _U32)
        self._run("top-k" + _SUFFIXES[form.dtype], options, keys, largest, indices)
        return largest, indices

    def sgemm(
        self,
        a: A,
        b: Operand,
        *,
        alpha: float = 1,
        beta: float = 0,
        transpose_a: bool = False,
        transpose_b: bool = False,
        out: A | None = None,
        **options: Unpack[WorkOptions],
    ) -> A:
        """alpha * a @ b + beta * out, for float32 matrices. An array's `.T` needs no copy."""
        a_form = _check("a", a, (_F32,), ndim=2)
        b_form = _check("b", b, (_F32,), ndim=2)
        m, k = a_form.shape[::-1] if transpose_a else a_form.shape
        rows, n = b_form.shape[::-1] if transpose_b else b_form.shape
        if rows != k:
            raise ValueError(f"a matrix of {m} by {k} cannot multiply one of {rows} by {n}")
        if out is None and beta != 0:
            raise ValueError("beta scales what `out` holds, so it needs `out`")
        out = self._output(out, a_form, (m, n), _F32)
        (left, flips_a), (right, flips_b) = _as_stored(a, a_form), _as_stored(b, b_form)
        transposes = int(flips_a != bool(transpose_a)), int(flips_b != bool(transpose_b))
        self._run("sgemm", options, *transposes, m, n, k, alpha, left, 0, right, 0, beta, out, 0)
        return out

    def convolve_2d(
        self, image: A, weights: Operand, *, out: A | None = None, **options: Unpack[WorkOptions]
    ) -> A:
        """A float32 image filtered with a border of zeros: SciPy's convolve2d(mode="same")."""
        image_form = _check("image", image, (_F32,), ndim=2)
        weights_form = _check("weights", weights, (_F32,), ndim=2)
        out = self._output(out, image_form, image_form.shape, _F32)
        sizes, filter_sizes = image_form.shape[::-1], weights_form.shape[::-1]
        self._run("convolve-2d", options, image, *sizes, weights, *filter_sizes, out)
        return out

    def _run(self, kernel: str, options: WorkOptions, *args: object) -> None:
        if kernel not in self._kernels:
            self._kernels[kernel] = self._runtime.kernels[kernel]
        self._kernels[kernel](*args, **check_work_options(options))

    def _output(self, out: object, like: _Form, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        if out is not None:
            _check("out", out, (np.dtype(dtype),), shape)
            return out
        if isinstance(like, np.ndarray):
            return np.empty(shape, dtype)
        return self._runtime.buffer(shape, dtype)

    def _reduce(
        self, kernel: str, dtype: np.dtype[Any], options: WorkOptions, *operands: Operand
    ) -> np.number[Any]:
        total = np.empty(1, dtype)
        self._run(kernel, options, *operands, total)
        result: np.number[Any] = total[0]
        return result

    def _extreme(self, kernel: str, x: Operand, options: WorkOptions) -> np.number[Any]:
        form = _check("x", x, _NUMBERS)
        if 0 in form.shape:
            raise ValueError(f"an empty array has no {kernel}")
        return self._reduce(kernel + _SUFFIXES[form.dtype], form.dtype, options, x)

    def _scan(self, kernel: str, x: A, out: A | None, options: WorkOptions) -> A:
        form = _check("x", x, _NUMBERS, ndim=1)
        out = self._output(out, form, form.shape, _widened(form.dtype))
        self._run(kernel + _SUFFIXES[form.dtype], options, x, out)
        return out
