"""interpolate() and wide pooling, under the switch and torch.compile(backend="warpsmith")."""

import math
import random

import pytest

from compile_support import (
    F,
    Model,
    check,
    conv,
    fresh_compiler,  # noqa: F401
    image,
    ours,
    sequence,
)
from torch_support import check_against_pytorch, clean_state, nn, torch, warpsmith  # noqa: F401

pytestmark = pytest.mark.filterwarnings("default")
LAST = {"memory_format": torch.channels_last}


@pytest.mark.parametrize("seed", range(16))
def test_the_switch_resizes_as_pytorch_does(seed):
    draw = random.Random(seed)
    axes = draw.randint(1, 3)
    before, after = ([draw.randint(1, 36 // axes**2) for _ in range(axes)] for _ in range(2))
    mode = draw.choice(["nearest", *[("linear", "bilinear", "trilinear")[axes - 1]] * 2])
    corners = None if mode == "nearest" else draw.random() < 0.5
    x = torch.randn(2, *before, 4).movedim(-1, 1)
    layer = nn.Upsample(after, mode=mode, align_corners=corners)
    check_against_pytorch(layer, x.contiguous() if seed % 2 else x)
    assert ours()["resize_forward"] == 1
    assert ("resize_backward" in ours()) == (math.prod(after) >= math.prod(before))


def test_a_factor_that_is_not_the_ratio_of_the_sizes_is_left_to_pytorch(graphs):
    layer = nn.Upsample(scale_factor=1.5, mode="bilinear")
    check_against_pytorch(layer, image())
    check(layer, image())
    assert not ours()


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_decoder_resizes_into_its_skip_connection(graphs, mode, dynamic):
    def forward(x, down, merge):
        return merge(torch.cat([x, F.interpolate(down(x), x.shape[2:], mode=mode)], 1))

    model = Model(forward, conv(stride=2), conv(16, size=1)).to(**LAST)
    check(model, image().to(**LAST), dynamic=dynamic)
    assert ("resize_forward" in ours(), "resize_backward" in ours()) == (mode == "bilinear", True)
    assert not any("index_put" in graph.code for graph in graphs)


def test_a_widened_image_that_only_a_layer_reads_is_resized_in_16_bits(graphs):
    def forward(x, down, merge):
        large = F.interpolate(down(x).float(), scale_factor=2, mode="bilinear", align_corners=True)
        return merge(torch.cat([x, large], 1).half())

    model = Model(forward, conv(stride=2), conv(16, size=1)).half().to(**LAST)
    check(model, image(6).half().to(**LAST), 4e-3)
    lines = [row.problem for row in warpsmith.torch.report() if "resize" in row.operation]
    assert [line.split()[0] for line in lines] == ["resizefp16"] * 2
    assert "--doutput 2x8x6x6,576x1x96x16" in lines[1]


def test_one_pixel_is_only_broadcast(graphs):
    check(sequence(conv(), nn.AdaptiveAvgPool2d(1), nn.Upsample(4, mode="bilinear")), image())
    assert not any("index" in graph.code or "resize" in graph.code for graph in graphs)


def test_wide_maxima_are_ours_both_ways(graphs):
    check(sequence(conv(size=1), nn.MaxPool2d(5, 1, 2), conv(size=1)), image(6))
    assert {"pooling_forward", "pooling_backward"} <= set(ours())
