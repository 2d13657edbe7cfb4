"""Tests of Triton kernels that need no GPU:

    warpsmith sim --check all -- pytest examples/test_triton_kernel.py

The command fails on a wrong result, and also on an overrun or a race that leaves the result alone.
PyTorch's own kernels cannot be simulated, so tensors are made and compared on the CPU.
"""

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(x, y, columns, block: tl.constexpr):
    offsets = tl.program_id(0) * columns + tl.arange(0, block)
    inside = tl.arange(0, block) < columns
    row = tl.load(x + offsets, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + offsets, powers / tl.sum(powers), mask=inside)


@triton.jit
def multiply(a, b, c, n: tl.constexpr, depth, tile: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, depth, 32):
        k = start + tl.arange(0, 32)
        left = tl.load(a + rows[:, None] * depth + k[None, :])
        right = tl.load(b + k[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total)


@pytest.mark.parametrize("columns", [129, 250])
def test_softmax(columns):
    x = torch.randn(5, columns)
    y = torch.empty(5, columns, device="cuda")
    softmax_rows[(5,)](x.cuda(), y, columns, triton.next_power_of_2(columns))
    torch.testing.assert_close(y.cpu(), x.softmax(1))


def test_matrix_product():
    a, b = torch.randn(128, 160).half(), torch.randn(160, 64).half()
    c = torch.empty(128, 64, device="cuda")
    multiply[(2, 1)](a.cuda(), b.cuda(), c, 64, 160, 64)
    torch.testing.assert_close(c.cpu(), a.float() @ b.float(), rtol=1e-4, atol=1e-4)
