"""Matrix products, and so linear layers, on the simulator. On a GPU they stay with cuBLAS."""

import functools
from typing import Any

from warpsmith import _native
from warpsmith._layouts import dense
from warpsmith._pytorch_private import matmul_precision
from warpsmith.torch._dispatcher import ON_SIMULATOR, replaces
from warpsmith.torch._route import Route, Value, require


def _product(rank: int, route: Route, a: Value, b: Value) -> Value:
    return _added_product(rank, route, None, a, b, beta=0)


def _added_product(
    rank: int,
    route: Route,
    addend: Value | None,
    a: Value,
    b: Value,
    *,
    beta: Any = 1,
    alpha: Any = 1,
) -> Value:
    are_alike = len(a.shape) == len(b.shape) == rank and a.shape[:-2] == b.shape[:-2]
    require(are_alike, "the shapes do not agree")
    require(addend is None or addend.dtype == a.dtype, "the addend is of another type")
    require(not isinstance(alpha * beta, complex), "alpha or beta is complex")
    c, bias = route.new(dense(a.dtype, (*a.shape[:-1], b.shape[-1]))), None
    if addend and beta == 1 and addend.shape == b.shape[-1:]:
        bias, beta = route.fitted(addend, dense(a.dtype, addend.shape)), 0
    elif addend:
        route.copy(addend, c)
    unfused = False, _native.ActivationFunction.identity, _native.Fusion()
    gemm = _native.Gemm(alpha, beta, bias is not None, matmul_precision() == "tf32", *unfused)
    route.run("matmul", _native.matmul(gemm, a.desc, b.desc, c.desc), a=a, b=b, c=c, bias=bias)
    return c


for _operator, _describe in {
    "mm": functools.partial(_product, 2),
    "bmm": functools.partial(_product, 3),
    "addmm": functools.partial(_added_product, 2),
    "baddbmm": functools.partial(_added_product, 3),
}.items():
    replaces(_operator, "matmul", ON_SIMULATOR, [matmul_precision])(_describe)
