"""Top-k."""

from warpsmith import _native
from warpsmith._layouts import dense
from warpsmith.torch._dispatcher import replaces
from warpsmith.torch._route import Route, Value, require


@replaces("topk", "topk")
def _topk(
    route: Route, x: Value, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Value, Value]:
    require(k > 0 and x.shape, "there is nothing to select")
    settings = _native.TopK(k, dim, largest, sorted)
    shape = _native.top_k_output_shape(settings, x.desc)
    values, indices = route.new(dense(x.dtype, shape)), route.new(dense("int64", shape))
    operation = _native.top_k(settings, x.desc, values.desc, indices.desc)
    route.run("topk", operation, x=x, values=values, indices=indices)
    return values, indices
