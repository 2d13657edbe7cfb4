"""Whether the switch takes a call: while kernels compile, in a flood of shapes, after a contest."""

import gc
import math
import os
import threading
import time

import pytest

from torch_support import (
    assert_alike,
    calls,
    check_against_pytorch,
    clean_state,  # noqa: F401
    nn,
    outputs_and_gradients,
    ran_on,
    torch,
)

from warpsmith import _native, _plans  # isort: skip
from warpsmith.torch import _contest, _dispatcher, _stopgaps, _target, enable, report, warm_up  # isort: skip

F = nn.functional


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """Calls need not wait for the compiler, which is held back until the event is set."""
    may_compile, workers = threading.Event(), _plans._Workers()
    submit = workers.submit
    workers.submit = lambda urgency, key, work: submit(
        urgency, key, lambda: may_compile.wait() and work()
    )
    monkeypatch.setattr(_plans, "_workers", workers)
    monkeypatch.setattr(_target.Target, "must_wait", lambda _: _target.wants_determinism())
    monkeypatch.setattr(_target.allowance, "is_left", lambda: True)
    monkeypatch.setattr(_target.allowance, "is_ample", lambda: True)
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


@pytest.fixture
def rankings(as_on_a_gpu, monkeypatch):
    """The lines that have had a choice of their own. No size recurs until the test says so."""
    lines, start = set(), _plans.start
    monkeypatch.setattr(_plans, "start", lambda *a: (lines.add(a[0].text), start(*a))[1])
    monkeypatch.setattr(_stopgaps, "RECURRENCE_SECONDS", math.inf)
    as_on_a_gpu.set()
    return lines


def test_a_layers_new_size_has_a_stopgap_until_it_recurs(rankings, monkeypatch):
    conv = nn.Conv2d(8, 16, 3, padding=1)
    images = [torch.randn(2, 8, height, 8) for height in (16, 17, 15, 18)]
    with enable("sim"), warm_up():
        outputs_and_gradients(conv, images[0])
    report(reset=True)
    chosen, kernels = set(rankings), _native.kernels_at_hand()
    for x in images[1:] * 2:
        check_against_pytorch(conv, x)
    assert (rankings, _native.kernels_at_hand(), ran_on("pytorch")) == (chosen, kernels, set())

    monkeypatch.setattr(_stopgaps, "RECURRENCE_SECONDS", 0)
    for _ in range(3):
        check_against_pytorch(conv, images[1])
        _plans.wait()
    own = rankings - chosen
    assert len(own) == 4 and all((line, "sim") in _plans.plans for line in own)
    assert ran_on("pytorch") == set()


def test_what_was_warmed_up_is_ours_however_little_time_is_left(as_on_a_gpu, monkeypatch):
    as_on_a_gpu.set()
    x, w = torch.randn(2, 3, 23), torch.randn(5, 3, 2)
    with enable("sim"):
        with warm_up():
            F.conv1d(x, w).topk(2)
        monkeypatch.setattr(_target.allowance, "is_left", lambda: False)
        monkeypatch.setattr(_target.allowance, "is_ample", lambda: False)
        report(reset=True)
        with torch.no_grad():
            F.conv1d(x[:1], w)
            F.conv1d(x, w).topk(2)
    details = [row.detail for row in report() if row.ran_on == "pytorch"]
    assert details == ["ours was not yet planned"] and calls() == 3
    assert ran_on("warpsmith") == {"conv_forward", "topk"}


def test_determinism_ends_a_stopgap(rankings):
    x, w = torch.randn(1, 4, 41), torch.randn(6, 4, 5)
    with enable("sim"):
        with warm_up():
            F.conv1d(x[..., :39].clone(), w)
        F.conv1d(x, w)
        line = report()[-1].problem
        assert report()[-1].ran_on == "warpsmith" and (line, "sim") not in _plans.plans
        torch.use_deterministic_algorithms(True)
        try:
            F.conv1d(x, w)
        finally:
            torch.use_deterministic_algorithms(False)
    assert (line, "sim") in _plans.plans


def test_work_that_nobody_awaits_leaves_most_cores_alone(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    workers, all_begun = _plans._Workers(), threading.Barrier(5)
    work = [workers.submit(_plans.WANTED, i, lambda: all_begun.wait(30)) for i in range(5)]
    deadline = time.monotonic() + 30
    while all_begun.n_waiting < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    assert workers._threads == 2
    with workers.hurried():
        assert sorted(each.result() for each in work) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("norm", [nn.BatchNorm1d(6), nn.GroupNorm(2, 6), nn.LayerNorm(5)])
def test_a_declined_norm_repeats_without_python(norm):
    norm, x = norm.double(), torch.randn(4, 6, 5).double()
    expected = outputs_and_gradients(norm, x)
    with enable("sim"):
        outputs_and_gradients(norm, x)
        with torch.autograd.profiler.profile() as profile:
            got = outputs_and_gradients(norm, x)
    assert_alike(got, expected, 0)
    detours = [event for event in profile.function_events if "warpsmith" in event.name]
    assert not (detours and _dispatcher._has_abi())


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
