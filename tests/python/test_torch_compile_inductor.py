"""The back end beside the rest of torch.compile: its caches, dynamic shapes, DDP and the switch."""

import copy
import os
import subprocess
import sys

import pytest

from compile_support import (
    F,
    Model,
    check,
    conv,
    fresh_compiler,  # noqa: F401
    image,
    ours,
    residual_blocks,
    sequence,
)
from torch_support import (
    assert_alike,
    clean_state,  # noqa: F401
    nn,
    torch,
    warpsmith,
)

pytestmark = pytest.mark.filterwarnings("default")  # Inductor's own are not ours to fail on.


@torch.library.custom_op("warpsmith_tests::doubled", mutates_args=())
def _doubled(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


_doubled.register_fake(torch.empty_like)


def test_inductor_does_not_print_every_path_to_an_operator_that_is_new_to_it(monkeypatch):
    from torch._inductor import config, exc

    def forward(x, c):
        for _ in range(10):
            x = c(x) + x
        return _doubled(x)

    printed = []
    monkeypatch.setattr(
        exc.OperatorIssue, "operator_str", lambda *given: printed.append(str(given))
    )
    model, x = Model(forward, conv(size=1)), image().to(memory_format=torch.channels_last)
    with torch.no_grad(), config.patch(force_disable_caches=True):
        expected = model(x)
        with warpsmith.torch.enable("sim"):
            assert_alike([torch.compile(model, backend="warpsmith")(x)], [expected], 5e-5)
    assert len(printed) == 1
    assert len(printed[0]) < 5000


def test_the_switch_chooses_the_simulated_gpu(graphs):
    from warpsmith import _plans

    model = torch.compile(conv(), backend="warpsmith")
    for device in "sim:h200", "sim:a100":
        with warpsmith.torch.enable(device), torch.no_grad():
            model(image(13))
    (problem,) = {row.problem for row in warpsmith.torch.report()}
    assert {device for line, device in _plans.plans if line == problem} == {"sim:h200", "sim:a100"}


def test_dynamic_shapes_through_inductor_itself():
    model = residual_blocks()
    model.function, block = lambda *arguments: block(*arguments).flatten(1), model.function
    fast, twin = torch.compile(model, backend="warpsmith", dynamic=True), copy.deepcopy(model)
    for stance, shape in ("default", (2, 8, 5, 6)), ("fail_on_recompile", (3, 8, 4, 7)):
        x = torch.randn(shape)
        twin(x).square().sum().backward()
        with warpsmith.torch.enable("sim"), torch.compiler.set_stance(stance):
            fast(x).square().sum().backward()
        results = [[*(p.grad for p in m.parameters()), *m.buffers()] for m in (model, twin)]
        assert_alike(*results, 5e-5)
    assert ours()["conv_forward + moments"] == 6


def test_ddp_splits_the_graph_between_its_buckets(graphs, tmp_path):
    def forward(x, blocks, widen, mix):
        return mix(widen(blocks(x).mean((2, 3))))

    # The second linear layer fills a bucket, and the smallest that DDP takes is 1 MiB.
    model = Model(forward, residual_blocks(), nn.Linear(8, 512), nn.Linear(512, 512))
    twin, x = copy.deepcopy(model), image()
    twin(x).square().sum().backward()
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        wrapped = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
        with warpsmith.torch.enable("sim"):
            torch.compile(wrapped, backend="warpsmith")(x).square().sum().backward()
    finally:
        torch.distributed.destroy_process_group()
    assert_alike(*([p.grad for p in each.parameters()] for each in (model, twin)), 2e-4)
    assert len(graphs) > 2
    assert ours()["conv_forward + moments"] == 3


def test_a_graph_from_inductors_cache_runs_and_is_reported():
    model, x = (
        sequence(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2), nn.ReLU()).eval(),
        torch.randn(1, 2, 3),
    )
    counters = torch._dynamo.utils.counters
    with torch.no_grad():
        expected = model(x)
        for _ in range(2):
            torch.compiler.reset()
            warpsmith.torch.report(reset=True)
            hits = counters["inductor"]["fxgraph_cache_hit"]
            with warpsmith.torch.enable("sim"):
                assert_alike([torch.compile(model, backend="warpsmith")(x)], [expected], 5e-5)
    assert counters["inductor"]["fxgraph_cache_hit"] == hits + 1
    assert ours() == {"conv_forward + batch_norm + relu": 1}


_PLAIN_COMPILE = """
import sys, torch, warpsmith.torch
from torch import nn
warpsmith.torch.enable("sim")
assert "torch._inductor" not in sys.modules
model = nn.Sequential(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2), nn.ReLU()).eval()
with torch.no_grad():
    torch.compile(model)(torch.ones(1, 2, 3))
print(warpsmith.torch.report()[0].operation)
warpsmith.torch.disable()
assert torch._inductor.config.pre_grad_custom_pass is None
"""


def test_a_plain_compile_gets_the_same_under_the_switch():
    ran = subprocess.run(
        [sys.executable, "-c", _PLAIN_COMPILE],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert (ran.returncode, ran.stdout) == (0, "conv_forward + batch_norm + relu\n"), ran.stderr


def test_inductors_padding_reaches_no_tensor_that_must_be_dense():
    """On a GPU it pads a gate of many channels, which the norm's backward pass reads."""

    def forward(x, c1, norm, c2, c3):
        y = F.silu(norm(c1(x)))
        return c3((y * c2(y.mean((2, 3), keepdim=True)).sigmoid()).tanh())

    layers = conv(8, 20, 1), nn.BatchNorm2d(20), conv(20, 20, 1), conv(20, 8, 1)
    options = {"disable_padding_cpu": False, "padding_stride_threshold": 16}
    check(Model(forward, *layers).half(), image(3).half(), 2e-2, options=options)
    assert "batch_norm_backward + silu + gate" in ours()
