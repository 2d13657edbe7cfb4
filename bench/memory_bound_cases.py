"""The cases of memory_bound.py. Needs neither a GPU nor PyTorch."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from records import Key

KEY_COLUMNS = ("operation", "shape", "dtype", "layout", "pass")
DTYPES = {"bf16": "bfp16", "fp32": "", "fp16": "fp16"}  # With the command's suffix.
LAYOUTS = ("nchw", "nhwc")

Sizes = tuple[int, ...]

# The command, and its flags other than the shape's and the pass's.
_LINES = {
    "batch_norm": ("bnorm", "-m 1"),
    "batch_norm_given": ("bnorm", "-m 1 --moments 1 --sums 1 -f relu"),
    "group_norm": ("groupnorm", "-g 32 --parameter_type {dtype}"),
    "group_norm_silu": ("groupnorm", "-g 32 -f silu --parameter_type {dtype}"),
    "instance_norm_leaky": ("groupnorm", "-g {c} -f leaky_relu -x 0.01"),
    "layer_norm": ("layernorm", "--over C --parameter_type {dtype}"),
    "rms_norm": ("rmsnorm", "--over C --bias 0 --parameter_type {dtype}"),
    "relu": ("activ", "-m 3"),
    "silu": ("activ", "-m silu"),
    "gelu": ("activ", "-m gelu"),
    "softmax": ("softmax", "-a 1"),
    "log_softmax": ("softmax", "-a 2"),
    "max_pool": ("pool", "-y 3 -x 3 -p 1 -q 1 -v 2 -u 2 -m max"),
    "average_pool": ("pool", "-y 2 -x 2 -v 2 -u 2 -m avg"),
    "global_pool": ("pool", "-y {h} -x {w} -v {h} -u {w} -m avg"),
    "bilinear_up": ("resize", "--out_h {twice_h} --out_w {twice_w} -m linear"),
    "nearest_up": ("resize", "--out_h {twice_h} --out_w {twice_w} -m nearest"),
    "lrn": ("lrn", "-m cross -N 5 -A 0.0001"),
    "lrn_within": ("lrn", "-m within -N 5 -A 0.0001"),
}
_PASSES = {"fwd": "-F 1", "bwd": "-F 2"}
_BATCH_NORM_PASSES = {"fwd": "-F 1 -r 1", "bwd": "-b 1", "inference": "-F 2"}
_GIVEN_PASSES = {"fwd": "-F 1", "bwd": "-b 1"}

# The channels of each batch norm, by the side of its planes, at batch 128.
_NETWORKS = {
    "resnet50": {
        112: (64,),
        56: (64, 128, 256),
        28: (128, 256, 512),
        14: (256, 512, 1024),
        7: (512, 2048),
    },
    "mobilenet_v2": {
        112: (16, 32, 96),
        56: (24, 96, 144),
        28: (32, 144, 192),
        14: (64, 96, 192, 384, 576),
        7: (160, 320, 576, 960, 1280),
    },
}

# The other norms of some networks, and of no network in particular, from tiny to large.
_OTHER_NORMS: tuple[tuple[str, str, tuple[str, ...], tuple[Sizes, ...]], ...] = (
    (
        "vae",
        "group_norm_silu",
        LAYOUTS,
        (
            (1, 512, 128, 128),
            (1, 256, 512, 512),
            (1, 128, 1024, 1024),
            (4, 512, 64, 64),
            (4, 128, 512, 512),
        ),
    ),
    (
        "unet3d",
        "instance_norm_leaky",
        LAYOUTS,
        ((2, 32, 128, 128, 128), (2, 128, 32, 32, 32), (2, 320, 8, 8, 8)),
    ),
    ("convnext", "layer_norm", ("rows",), ((401408, 96), (100352, 192), (25088, 384), (6272, 768))),
    (
        "small",
        "group_norm",
        LAYOUTS,
        ((1, 32, 4, 4), (2, 320, 64, 64), (16, 1280, 8, 8), (32, 256, 7, 7), (8, 64, 75, 75)),
    ),
    (
        "small",
        "layer_norm",
        ("rows",),
        ((1, 4096), (8, 1000), (197, 768), (4096, 1023), (64, 40000)),
    ),
    ("small", "rms_norm", ("rows",), ((1, 4096), (32, 8192), (2048, 128), (1024, 5120))),
)

# About 100 MB or more in 16 bits. Shapes of two sizes are rows, and elementwise work has no layout.
_LARGE: tuple[tuple[str, Sizes, tuple[str, ...]], ...] = (
    ("batch_norm", (128, 512, 28, 28), LAYOUTS),
    ("batch_norm_given", (128, 512, 28, 28), LAYOUTS),
    ("group_norm", (128, 512, 28, 28), LAYOUTS),
    ("layer_norm", (2097152, 32), ("rows",)),
    ("layer_norm", (65536, 1024), ("rows",)),
    ("layer_norm", (1024, 65536), ("rows",)),
    ("layer_norm", (128, 192, 56, 56), ("nchw",)),
    ("rms_norm", (16384, 4096), ("rows",)),
    ("relu", (128, 128, 56, 56), ("nchw",)),
    ("silu", (128, 128, 56, 56), ("nchw",)),
    ("gelu", (128, 128, 56, 56), ("nchw",)),
    ("softmax", (65536, 1024), ("rows",)),
    ("log_softmax", (2048, 32000), ("rows",)),
    ("softmax", (32, 128, 128, 128), LAYOUTS),
    ("log_softmax", (16, 21, 384, 384), ("nchw",)),
    ("max_pool", (128, 64, 112, 112), LAYOUTS),
    ("average_pool", (128, 128, 56, 56), LAYOUTS),
    ("global_pool", (512, 2048, 7, 7), LAYOUTS),
    ("bilinear_up", (32, 128, 64, 64), LAYOUTS),
    ("nearest_up", (32, 128, 64, 64), LAYOUTS),
    ("lrn", (128, 128, 56, 56), LAYOUTS),
    ("lrn_within", (128, 128, 56, 56), ("nchw",)),
    ("softmax", (1024, 50257), ("rows",)),
)


Call = Callable[..., Any]
Draw = Callable[..., list[list[Any]]]  # From shapes to sets of tensors.


class Sides(NamedTuple):
    """Both take one of the sets, and return a tensor or several, of which the first is large."""

    ours: Call
    peer: Call
    input_sets: list[list[Any]]
    read: slice = slice(None)  # The tensors of a set that any method must read.
    finish_peer: Call = lambda results: results  # Before the comparison, and not timed.


class Case(NamedTuple):
    group: str
    operation: str
    shape: Sizes
    dtype: str
    layout: str
    direction: str

    def key(self) -> Key:
        shape = "x".join(map(str, self.shape))
        return self.operation, shape, self.dtype, self.layout, self.direction

    def family(self) -> str:
        return "norms" if "norm" in self.operation else "layers"

    def words(self) -> set[str]:
        return {self.group, self.family(), *self.key()}

    def line(self) -> str:
        command, flags = _LINES[self.operation]
        sizes = (*self.shape, 1, 1)[: max(len(self.shape), 4)]
        layout = "NHWC" if self.layout == "nhwc" else "NCHW"
        c, h, w = sizes[1], *sizes[-2:]
        flags = flags.format(c=c, h=h, w=w, twice_h=2 * h, twice_w=2 * w, dtype=self.dtype)
        return (
            f"{command}{DTYPES[self.dtype]} --input {'x'.join(map(str, sizes))},{layout} "
            f"{flags} {_passes(self.operation)[self.direction]}"
        )


def _passes(operation: str) -> dict[str, str]:
    return {"batch_norm": _BATCH_NORM_PASSES, "batch_norm_given": _GIVEN_PASSES}.get(
        operation, _PASSES
    )


def _network(name: str) -> Iterator[Case]:
    for side, all_channels in _NETWORKS[name].items():
        for channels in all_channels:
            shape = 128, channels, side, side
            for layout, direction in itertools.product(LAYOUTS, _PASSES):
                yield Case(name, "batch_norm", shape, "bf16", layout, direction)
            for direction in _PASSES:
                yield Case(name, "batch_norm_given", shape, "bf16", "nhwc", direction)


def _other_norms() -> Iterator[Case]:
    for group, operation, layouts, shapes in _OTHER_NORMS:
        for shape, layout, direction in itertools.product(shapes, layouts, _PASSES):
            yield Case(group, operation, shape, "bf16", layout, direction)


def _large(dtype: str) -> Iterator[Case]:
    for operation, shape, layouts in _LARGE:
        for layout in layouts:
            for direction in _passes(operation):
                yield Case("large", operation, shape, dtype, layout, direction)


def all_cases() -> list[Case]:
    """A case that two groups share is listed in each."""
    networks = [case for name in _NETWORKS for case in _network(name)]
    return networks + list(_other_norms()) + [case for dtype in DTYPES for case in _large(dtype)]
