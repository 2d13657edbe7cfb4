"""Whether the switch takes a call: while kernels compile, in a flood of shapes, after a contest."""

import gc
import threading

import pytest

from torch_support import (
    assert_alike,
    calls,
    check_against_pytorch,
    clean_state,  # noqa: F401
    nn,
    ran_on,
    torch,
)

from warpsmith import _plans  # isort: skip
from warpsmith.torch import _contest, _dispatcher, _target, enable, report  # isort: skip

F = nn.functional


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """Calls need not wait for the compiler, which is held back until the event is set."""
    may_compile, workers = threading.Event(), _plans._Workers()
    submit = workers.submit
    workers.submit = lambda rank, key, work: submit(rank, key, lambda: (may_compile.wait(), work()))
    monkeypatch.setattr(_plans, "_workers", workers)
    monkeypatch.setattr(_target.Target, "must_wait", lambda _: _target.wants_determinism())
    monkeypatch.setattr(_target.allowance, "is_left", lambda: True)
    yield may_compile
    may_compile.set()


def test_pytorch_runs_a_call_while_ours_compiles(as_on_a_gpu):
    x = torch.randn(3, 79)
    expected = x.topk(3)
    with enable("sim"):
        assert_alike(x.topk(3), expected, 0)
        assert [row.detail for row in report(reset=True)] == ["ours was compiling"]
        as_on_a_gpu.set()
        _plans.wait()
        assert_alike(x.topk(3), expected, 0)
        x[:2].topk(3)  # A new shape, whose kernel is at hand.
        with torch.backends.cudnn.flags(deterministic=True):
            x.topk(4, 1, False)
    assert (calls(), ran_on("pytorch")) == (3, set())


def test_a_flood_of_new_shapes_is_passed_on_and_leaves_little_behind(as_on_a_gpu, monkeypatch):
    x, w = torch.ones(1, 1, 2000), torch.ones(1, 1, 1)
    with enable("sim"):
        F.conv1d(x, w)
        gc.collect()
        before = len(gc.get_objects())
        for size in range(1000, 2000):
            F.conv1d(x[..., :size].clone(), w)
        gc.collect()
        assert len(gc.get_objects()) - before < 4000 or not _dispatcher._has_abi()
        report(reset=True)
        monkeypatch.setattr(_target.allowance, "is_left", lambda: False)
        assert F.conv1d(x[..., :999], w).sum() == 999
    assert [row.detail for row in report()] == ["ours was not yet planned"]


@pytest.mark.parametrize(("size", "winner"), [(9, "warpsmith"), (10, "pytorch")])
def test_an_unmeasured_gpu_keeps_the_faster_side(size, winner, monkeypatch):
    def time_us(work, _device):
        work()
        is_pytorchs = getattr(work, "__code__", None) and "original" in work.__code__.co_freevars
        return 10 if bool(is_pytorchs) == (winner == "pytorch") else 20

    monkeypatch.setattr(_target.Target, "is_measured", lambda _: False)
    monkeypatch.setattr(_contest, "time_us", time_us)
    module, x = nn.BatchNorm1d(size), torch.randn(6, size)
    check_against_pytorch(module, x)  # The timed calls must not move the running statistics.
    _plans.wait()
    check_against_pytorch(module, x)
    assert ran_on(winner) == {"batch_norm_training", "batch_norm_backward"} and calls() == 4
    assert len(report().timings) == 2 and "20.0" in str(report())
