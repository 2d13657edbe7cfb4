"""What every operation's Python function shares: arrays, options, overlap, forks and exits."""

import fractions
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpsmith as ws
from conftest import BUILD
from warpsmith import _layouts, _native, _plans


def run_script(source, **variables):
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python"), **variables}
    prelude = "import os, signal, threading, time, numpy as np, warpsmith as ws\n"
    command = [sys.executable, "-c", prelude + source]
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)


class Copying:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.copy().__dlpack__(**options)


class Sharing(Copying):
    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class Immutable(Copying):
    """As JAX's arrays, gives a capsule from before DLPack had a read-only flag."""

    def __dlpack__(self, **_options):
        return self.array.__dlpack__()


def test_an_exported_copy_is_held_until_the_work_is_done():
    a, b = np.arange(16, dtype="f4").reshape(4, 4), np.eye(4, dtype="f4")
    assert_array_equal(np.from_dlpack(ws.matmul(Copying(a), Copying(b))), a)


@pytest.mark.parametrize("kind", [Copying, Immutable])
def test_only_an_array_that_shares_writable_memory_is_written(kind):
    x, out = np.ones(4, "f4"), np.zeros(4, "f4")
    with pytest.raises(ws.BadInputError, match="must be a writable array"):
        ws.transform(kind(x), out=kind(out))
    assert not out.any()
    ws.transform(kind(x), out=Sharing(out))
    assert out.all()


def test_a_result_that_overlaps_a_view_is_refused():
    t = np.arange(8 * 16, dtype="f4").reshape(8, 16)
    with pytest.raises(ws.BadInputError, match="c overlaps b"):
        ws.tensor_op(t, t[:, 1:2], alpha_b=-1, out=t)
    x, w = np.ones((2, 16, 4, 4), "f4"), np.ones((8, 8, 1, 1), "f4")
    with pytest.raises(ws.BadInputError, match="y overlaps x"):
        ws.conv_forward(x[:, :8], w, out=x[:, 4:12])
    ws.conv_forward(x[:, :8], w, out=x[:, 8:])
    assert (x[:, :8] == 1).all() and (x[:, 8:] == 8).all()


def test_overlap_is_judged_as_numpy_judges_it():
    random = np.random.default_rng(0)
    memory = np.zeros((6, 7, 8), "f4")

    def view():
        steps = random.integers(1, 4, 3)
        starts = random.integers(0, np.array(memory.shape) - steps)
        cuts = tuple(slice(a, a + step + 1, step) for a, step in zip(starts, steps, strict=True))
        return memory[cuts].transpose(random.permutation(3))

    verdicts = []
    for _ in range(150):
        x, y = view(), view()
        in_place = x.__array_interface__ == y.__array_interface__
        try:
            ws.transform(x, out=y)
            verdicts.append(False)
        except ws.BadInputError:
            verdicts.append(True)
        assert verdicts[-1] == (np.shares_memory(x, y) and not in_place)
    assert 10 < sum(verdicts) < 140


def test_options_are_read_at_each_call():
    x, w = np.ones((1, 1, 2, 2), "f4"), np.ones((1, 1, 1, 1), "f4")
    alpha, stride = np.array(1.0), [1, 1]
    for value in 1, 2:
        alpha[()], stride[0] = value, value
        y = ws.conv_forward(x, w, alpha=alpha, stride=stride)
        assert (y.max(), y.shape[2]) == (value, 2 // value)
        assert ws.activation_forward(-x, "leaky_relu", alpha=alpha).max() == -value
    assert ws.transform(x, alpha=fractions.Fraction(1, 2)).max() == 0.5
    with pytest.raises(ws.BadInputError, match=r"stride is 1\.0"):
        ws.conv_forward(x, w, stride=1.0)


def test_fp64_arithmetic_has_fp64_scales():
    assert ws.transform(np.ones(1), alpha=0.1)[0] == 0.1
    assert ws.transform(np.ones(1), alpha=1e-50)[0] == 1e-50
    assert ws.transform(np.array([10**12]), alpha=0.001)[0] == 10**9
    for dtype in "fp32", "fp64":
        x = _layouts.dense(dtype, [4])
        text = _native.tensor_transform(x, x, 0.1, 0).text
        assert text.endswith("-A 0.1") and _native.parse(text)[0].text == text


def test_nvidias_override_forbids_tf32(monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    x, eye = np.full((1, 24, 8, 8), 1 + 2**-12, "f4"), np.eye(24, dtype="f4")
    assert_array_equal(ws.conv_forward(x, eye[..., None, None], tf32=True), x)
    assert_array_equal(ws.matmul(eye, x.reshape(24, 64), tf32=True), x.reshape(24, 64))
    assert not any("tf32" in text for text, _ in list(_plans.plans)[-2:])


def test_operands_have_the_callers_names():
    x, w, y = (_layouts.dense("fp32", shape) for shape in ([1, 2, 3], [2, 4, 1], [1, 4, 3]))
    transposed = _native.Convolution([], [], [], [], [], 1, True, False)
    operands = _native.conv_backward_weights(transposed, x, w, y, 1, 1).operands
    assert [(each.name, each.access.name, each.desc.shape[1]) for each in operands[:3]] == [
        ("x", "read", 2),
        ("dw", "update", 4),
        ("dy", "read", 4),
    ]


def test_a_missing_array_is_named():
    with pytest.raises(ws.BadInputError, match="w is None"):
        ws.conv_forward(np.ones((1, 1, 1), "f4"), None)


def test_a_tangent_is_refused():
    torch = pytest.importorskip("torch")
    forward_ad, x = torch.autograd.forward_ad, torch.ones(4)
    assert torch.equal(ws.transform(x), x)
    with forward_ad.dual_level(), pytest.raises(ws.BadInputError, match="tangent"):
        ws.transform(torch._make_dual(x, x, 0))  # The public one takes seconds to load.


def test_a_child_forked_beside_a_busy_thread_works():
    done = run_script("""
x, stop = np.ones((64, 4096), "f4"), threading.Event()
ws.activation_forward(x, "relu")
def work():
    while not stop.is_set(): ws.activation_forward(x, "relu")
threading.Thread(target=work).start()
for _ in range(5):
    time.sleep(0.02)
    if (pid := os.fork()) == 0:
        signal.alarm(20); os._exit(int(ws.activation_forward(x, "relu").min() != 1))
    print(os.waitpid(pid, 0)[1])
stop.set()
""")
    assert done.stdout.split() == ["0"] * 5, done.stderr


@pytest.mark.parametrize("seconds", [0.1, 0.4])
def test_an_exit_while_a_daemon_thread_compiles_is_clean(seconds):
    source = f"""
x, w = np.ones((2, 16, 9, 9), "f2"), np.ones((16, 16, 3, 3), "f2")
threading.Thread(target=ws.conv_forward, args=(x, w), daemon=True).start()
time.sleep({seconds})
"""
    done = run_script(source, WARPSMITH_DISABLE_CACHE="1")
    assert (done.returncode, done.stderr) == (0, "")


def test_ctrl_c_stops_a_simulated_kernel_and_later_calls_work():
    done = run_script("""
x = np.ones((4000, 4000), "f4")
threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    ws.matmul(x, x)
except KeyboardInterrupt:
    print("stopped", ws.transform(x[0]).sum())
""")
    assert done.stdout == "stopped 4000.0\n", done.stderr
