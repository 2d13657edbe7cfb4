"""Top-k, sort, k-th value and median. PyTorch's argsort and msort call its sort."""

import math

from warpsmith import _native
from warpsmith._layouts import dense, dense_like
from warpsmith._topk import reduced_shape
from warpsmith.torch._dispatcher import replaces
from warpsmith.torch._route import Route, Value, require

Pair = tuple[Value, Value]


@replaces("topk", "topk")
def _topk(
    route: Route, x: Value, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Pair:
    require(k > 0 and x.shape, "there is nothing to select")
    settings = _native.TopK(k, dim, largest, sorted)
    values, indices = _dense_results(route, x, _native.top_k_output_shape(settings, x.desc))
    operation = _native.top_k(settings, x.desc, values.desc, indices.desc, None)
    route.run("topk", operation, x=x, values=values, indices=indices)
    return values, indices


@replaces("sort.stable", "sort")
def _sort(
    route: Route, x: Value, stable: bool | None = None, dim: int = -1, descending: bool = False
) -> Pair:
    require(x.shape, "there is nothing to sort")
    values, indices = (route.new(dense_like(x.desc, dtype=dtype)) for dtype in (x.dtype, "int64"))
    operation = _native.sort(_native.Sort(dim, descending), x.desc, values.desc, indices.desc)
    route.run("sort", operation, x=x, values=values, indices=indices)
    return values, indices


@replaces("kthvalue", "kthvalue")
def _kthvalue(route: Route, x: Value, k: int, dim: int = -1, keepdim: bool = False) -> Pair:
    values, indices = _dense_results(route, x, reduced_shape(x.shape, dim, keepdim))
    operation = _native.kth_value(k, dim, x.desc, values.desc, indices.desc)
    route.run("kthvalue", operation, x=x, values=values, indices=indices)
    return values, indices


@replaces("median.dim", "median")
def _median_along(route: Route, x: Value, dim: int, keepdim: bool = False) -> Pair:
    values, indices = _dense_results(route, x, reduced_shape(x.shape, dim, keepdim))
    operation = _native.median(dim, x.desc, values.desc, indices.desc)
    route.run("median", operation, x=x, values=values, indices=indices)
    return values, indices


@replaces("median", "median")
def _median_of_all(route: Route, x: Value) -> Value:
    value, index = _dense_results(route, x, [])
    operation = _native.median(0, dense(x.dtype, [math.prod(x.shape)]), value.desc, index.desc)
    route.run(
        "median", operation, x=route.fitted(x, dense_like(x.desc)), values=value, indices=index
    )
    return value


def _dense_results(route: Route, x: Value, shape: list[int]) -> Pair:
    return route.new(dense(x.dtype, shape)), route.new(dense("int64", shape))
