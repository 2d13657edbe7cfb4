"""ROCm arrays go to the HIP back end. With no AMD GPU at hand, the frameworks are stand-ins."""

import pytest

import warpsmith
from warpsmith import _arrays


def test_dlpack_devices_name_their_back_end():
    framework = _arrays.Framework()
    assert framework.device_name((10, 1)) == "hip:1"
    assert framework.device_name((2, 0)) == "cuda:0"
    with pytest.raises(warpsmith.BadInputError, match="CPU, CUDA or ROCm"):
        framework.device_name((4, 0))


def test_pytorch_for_rocm_calls_its_devices_cuda(monkeypatch):
    torch = pytest.importorskip("torch")
    from warpsmith._pytorch import PyTorch, dlpack_device

    monkeypatch.setattr(torch.version, "hip", "6.2")
    assert PyTorch().device_name(dlpack_device(torch.device("cuda", 3))) == "hip:3"
