"""An output depends only on its own window, at sizes where Winograd would be the fastest choice."""

import pytest

from torch_support import clean_state, nn, torch  # noqa: F401

from warpsmith.torch import enable, report  # isort: skip

F = nn.functional
STRICT_LAYERS = (
    "conv -n 2 -c 256 -H 1 -W 1026 -k 256 -y 1 -x 3 -F 1",
    "conv -n 2 -c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -p 1 -q 1 -F 1",
    "conv -n 2 -c 64 -H 28 -W 28 -k 64 -y 5 -x 5 -p 2 -q 2 -F 1",
)


@pytest.fixture
def switched_on(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    with enable("sim"):
        yield
    assert report()


def choice(cli, line):
    return cli("run --dry-run --json -", stdin=line).objects()[0]["solver"]


@pytest.mark.parametrize("line", STRICT_LAYERS)
def test_winograd_runs_only_when_it_is_named(cli, line, monkeypatch):
    assert "winograd" not in choice(cli, line)
    monkeypatch.setenv("WARPSMITH_ONLY_SOLVERS", "ffma_winograd,portable_igemm")
    assert choice(cli, line) == "ffma_winograd"


def test_the_future_does_not_change_the_past(switched_on):
    x, w = torch.randn(1, 64, 256), torch.randn(64, 64, 3)
    later = x.clone()
    later[..., 101:] += 100
    before, after = (F.conv1d(F.pad(t, (2, 0)), w)[..., :101] for t in (x, later))
    assert torch.equal(before, after)


def test_nonnegative_inputs_give_nonnegative_outputs(switched_on):
    x = (torch.rand(1, 64, 20, 20) > 0.999) * 1e4
    assert (F.conv2d(x, torch.rand(64, 64, 3, 3), padding=1) >= 0).all()


@pytest.mark.parametrize(("dtype", "groups"), [(torch.float32, 1), (torch.bfloat16, 32)])
def test_an_infinity_reaches_its_own_windows_alone(switched_on, dtype, groups):
    x = torch.rand(1, 32, 20, 20, dtype=dtype)
    x[0, 0, 9, 9] = torch.inf
    y = F.conv2d(x, torch.rand(32, 32 // groups, 7, 7, dtype=dtype) + 0.1, padding=3, groups=groups)
    reached = torch.zeros_like(y, dtype=torch.bool)
    reached[0, : 32 // groups, 6:13, 6:13] = True
    assert torch.equal(y == torch.inf, reached)
    assert y[~reached].isfinite().all()


def test_large_inputs_do_not_overflow(switched_on):
    y = F.conv2d(torch.randn(1, 64, 12, 12) * 1e37, torch.randn(64, 64, 5, 5) * 0.01, padding=2)
    assert y.isfinite().all()
