"""CuPy's kinds of kernel and its libraries, against NumPy."""

import cupy
import numpy

CASES = {
    "elementwise": lambda xp, x: xp.tanh(x) * 2 + 1,
    "reduction": lambda xp, x: x.sum(axis=0),
    "scan": lambda xp, x: x.cumsum(),
    "sort": lambda xp, x: xp.sort(x, axis=None),
    "indexing": lambda xp, x: x[x > 0],
    "matmul": lambda xp, x: x @ x.T,
    "batched matmul": lambda xp, x: x.reshape(2, 6, 12) @ x.reshape(2, 12, 6),
    "fft": lambda xp, x: xp.fft.rfft2(x),
    "solve": lambda xp, x: xp.linalg.solve(x @ x.T + xp.eye(12), x),
    "svd": lambda xp, x: xp.linalg.svd(x)[1],
    "eigenvalues": lambda xp, x: xp.linalg.eigvalsh(x + x.T),
}

for dtype, tolerance in ("float32", 1e-4), ("float64", 1e-12):
    x = numpy.random.default_rng(0).standard_normal((12, 12), dtype)
    for name, case in CASES.items():
        result = case(cupy, cupy.asarray(x)).get()
        numpy.testing.assert_allclose(result, case(numpy, x), tolerance, tolerance, err_msg=name)
