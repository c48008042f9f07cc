"""The built-ins as functions, against NumPy."""

import numpy as np
import pytest
from dlpack_peer import producer_of
from numpy.testing import assert_allclose, assert_array_equal

import gpubridge as gb

NUMBERS = [np.float32, np.float64, np.int32, np.uint32, np.int64, np.uint64]


def numbers(shape, dtype=np.float32, seed=0):
    """Small and whole, so that no sum rounds."""
    return np.random.default_rng(seed).integers(0, 20, shape).astype(dtype)


def same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


def test_every_builtin_has_a_function(rt):
    names = {id.partition("/")[0].replace("-", "_") for id in rt.kernels}
    assert names == {name for name in dir(gb.Builtins) if not name.startswith("_")}


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("length", [0, 1, 1001])
def test_each_type_agrees_with_numpy(rt, dtype, length):
    ops = rt.builtins
    x, y = numbers(length, dtype), numbers(length, dtype, seed=1)
    positions = np.arange(length, dtype=np.uint32)
    sums = np.cumsum(x)
    same(ops.sum(x), x.sum())
    same(ops.dot(x, y), (x * y).sum())
    same(ops.scan(x), sums)
    same(ops.scan_exclusive(x), sums - x)
    same(ops.compact(x, y > 9), x[y > 9])
    same(ops.gather(x, positions[::-1].copy()), x[::-1])
    same(ops.sort(x), np.sort(x))
    same(ops.sort_pairs(x, positions)[1], np.argsort(x, kind="stable").astype(np.uint32))
    largest, indices = ops.top_k(x, min(length, 5))
    same(largest, np.sort(x)[::-1][:5])
    same(x[indices], largest)
    keys, totals = ops.reduce_by_key(positions // 7, x)
    same(keys, np.unique(positions // 7))
    same(totals, x[: length // 7 * 7].reshape(-1, 7).sum(1) if length != 1 else sums)
    if length:
        same(ops.min(x), x.min())
        same(ops.max(x), x.max())


def test_elementwise_keeps_shapes_and_works_in_place(rt):
    x, y = numbers((3, 5)), numbers((3, 5), seed=1)
    same(rt.builtins.vector_add(x, y), x + y)
    expected = 2 * x + y + x
    assert rt.builtins.saxpy(2, x, y) is y
    assert rt.builtins.vector_add(x, y, out=y) is y
    same(y, expected)


def test_histogram_and_softmax(rt):
    data = numbers((40, 30), np.uint8)
    same(rt.builtins.histogram(data), np.bincount(data.flat, minlength=256).astype(np.uint32))
    x = numbers((2, 3, 9))
    assert_allclose(rt.builtins.softmax(x), np.exp(x) / np.exp(x).sum(-1, keepdims=True), 1e-5)
    assert rt.builtins.softmax(np.empty((3, 0), np.float32)).shape == (3, 0)


def test_sgemm_takes_transposes_either_way(rt):
    a, b, c = numbers((4, 3)), numbers((3, 5), seed=1), numbers((4, 5), seed=2)
    sgemm = rt.builtins.sgemm
    same(sgemm(a, b), a @ b)
    same(sgemm(b.T, a.T), b.T @ a.T)
    same(sgemm(b, a, transpose_a=True, transpose_b=True), b.T @ a.T)
    same(sgemm(a.T, b, transpose_a=True), a @ b)
    same(sgemm(a, b, alpha=2, beta=3, out=c.copy()), 2 * a @ b + 3 * c)
    same(sgemm(a[:, :0], b[:0]), np.zeros((4, 5), np.float32))


def test_convolving_one_pixel_gives_the_filter(rt):
    image, weights = np.zeros((5, 9), np.float32), numbers((3, 5))
    image[2, 4] = 1
    same(rt.builtins.convolve_2d(image, weights), np.pad(weights, ((1, 1), (2, 2))))


def test_buffers_give_buffers(rt):
    x = numbers(100)
    kept = rt.builtins.compact(rt.to_buffer(x), x > 9, device=rt.find_device("cpu"))
    ordered = rt.builtins.sort(kept)
    assert isinstance(ordered, gb.Buffer)
    same(ordered.read(), np.sort(x[x > 9]))
    assert rt.builtins.sum(ordered) == x[x > 9].sum()


def test_other_libraries_tensors_are_operands(rt):
    ops, x, y = rt.builtins, numbers(6), np.zeros(6, np.float32)
    tensor, out = producer_of(x), producer_of(y)
    same(ops.sort(tensor), np.sort(x))
    same(ops.compact(tensor, x > 9), x[x > 9])
    assert (ops.dot(tensor, tensor), ops.max(tensor)) == (x @ x, x.max())
    assert ops.scan(x, out=out) is out
    assert ops.saxpy(2, tensor, out) is out
    same(y, np.cumsum(x) + 2 * x)
    columns = producer_of(x, shape=(3, 2), strides=(1, 3))
    same(ops.sgemm(columns, x.reshape(2, 3)), x.reshape(2, 3).T @ x.reshape(2, 3))
    assert ops.histogram(b"aab")[ord("a")] == 2
    with pytest.raises(ValueError, match="read-only"):
        ops.sort(x, out=producer_of(y, flags=1))
    assert (tensor.loans, out.loans, columns.loans) == (0, 0, 0)


def test_a_builtin_can_be_replaced(rt):
    x = numbers(4)
    ops = rt.builtins
    ops.vector_add(x, x)
    del rt.kernels["vector-add"]
    assert "vector-add" not in rt.kernels
    with pytest.raises(KeyError, match="vector-add"):
        ops.vector_add(x, x)


X = numbers(6)
FIXED = np.frombuffer(bytes(24), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda ops: ops.sum([1.0]), TypeError, "not list"),
        (lambda ops: ops.sum(X.astype(np.int16)), TypeError, "not int16"),
        (lambda ops: ops.sum(X.astype(">f4")), TypeError, "not >f4"),
        (lambda ops: ops.sum(np.ma.array(X, mask=X > 3)), TypeError, "mask"),
        (lambda ops: ops.sum(X[::2]), ValueError, "contiguous"),
        (lambda ops: ops.sum(X, size=2), TypeError, "size"),
        (lambda ops: ops.sum(X, device="gpu"), gb.NoDeviceError, "gpu"),
        (lambda ops: ops.min(X[:0]), ValueError, "empty"),
        (lambda ops: ops.dot(X, X.astype(float)), TypeError, "`y` must be float32"),
        (lambda ops: ops.vector_add(X, X.reshape(2, 3)), ValueError, "shape"),
        (lambda ops: ops.saxpy(2, X, FIXED), ValueError, "read-only"),
        (lambda ops: ops.sort(X.reshape(2, 3)), ValueError, "1-dimensional"),
        (lambda ops: ops.sort(X, out=np.empty(7, np.float32)), ValueError, "`out`"),
        (lambda ops: ops.scan(X.astype(np.int32), out=X.astype(np.int32)), TypeError, "int64"),
        (lambda ops: ops.gather(X, np.arange(3)), TypeError, "uint32"),
        (lambda ops: ops.top_k(X, 7), ValueError, "0 to 6"),
        (lambda ops: ops.sgemm(X.reshape(2, 3), X.reshape(2, 3)), ValueError, "cannot multiply"),
        (lambda ops: ops.sgemm(X[None], X[:, None], beta=1), ValueError, "needs `out`"),
    ],
)
def test_bad_operands_are_refused(rt, call, error, words):
    with pytest.raises(error, match=words):
        call(rt.builtins)
