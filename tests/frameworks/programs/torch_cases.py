"""torch_cases.py NAME...: small PyTorch programs, each of which asserts its own results."""

import copy
import sys

import torch
from torch import nn
from torch.testing import assert_close


def train_on_both(network, x, y, steps=2, **tolerance):
    losses = {}
    for device in "cpu", "cuda":
        model = copy.deepcopy(network).to(device)
        optimizer = torch.optim.Adadelta(model.parameters(), lr=0.1)
        losses[device] = []
        for _ in range(steps):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(x.to(device)), y.to(device))
            loss.backward()
            optimizer.step()
            losses[device].append(loss.detach().cpu())
    assert_close(losses["cuda"], losses["cpu"], **tolerance)


def convolutional_network():
    return nn.Sequential(
        nn.Conv2d(1, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Conv2d(8, 16, 3, groups=2),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16 * 4 * 4, 10),
    )


def convolutions():
    train_on_both(convolutional_network(), torch.randn(4, 1, 12, 12), torch.randint(10, (4,)))


def transformer():
    layer = nn.TransformerEncoderLayer(32, 2, 64, dropout=0, activation="gelu", batch_first=True)
    network = nn.Sequential(nn.Embedding(50, 32), layer, nn.Flatten(), nn.Linear(8 * 32, 10))
    train_on_both(network, torch.randint(50, (2, 8)), torch.randint(10, (2,)))


def recurrence():
    network, x = nn.LSTM(4, 8), torch.randn(3, 2, 4)
    wanted = network(x)[0]
    with torch.backends.cudnn.flags(enabled=False):
        assert_close(network.cuda()(x.cuda())[0].cpu(), wanted)


def mixed_precision():
    network, x = convolutional_network(), torch.randn(4, 1, 12, 12)
    wanted = network(x)
    network = network.cuda().to(memory_format=torch.channels_last)
    for dtype in torch.float16, torch.bfloat16:
        with torch.autocast("cuda", dtype), torch.backends.cudnn.flags(True, benchmark=True):
            y = network(x.cuda())
        y.float().square().sum().backward()
        assert_close(y.float().cpu(), wanted, atol=8 * torch.finfo(dtype).eps, rtol=0)


def attention():
    qkv = [torch.randn(1, 2, 40, 32, requires_grad=True) for _ in range(3)]
    halves = [x.detach().half().cuda().requires_grad_() for x in qkv]
    results = []
    for inputs in qkv, halves:
        y = nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
        results.append([x.float().cpu() for x in (y, *torch.autograd.grad(y.sum(), inputs))])
    assert_close(results[1], results[0], atol=1e-2, rtol=1e-2)


def gradcheck():
    shapes = (1, 2, 3, 3), (2, 2, 2, 2), (2, 8), (2,)
    inputs = [
        torch.randn(s, dtype=torch.float64, device="cuda", requires_grad=True) for s in shapes
    ]

    def layers(x, filters, weights, bias):
        return nn.functional.linear(nn.functional.conv2d(x, filters).flatten(1), weights, bias)

    assert torch.autograd.gradcheck(layers, inputs, fast_mode=True)


def fused_convolution():
    x, w, bias, z = (torch.randn(s) for s in [(1, 4, 5, 5), (8, 4, 3, 3), (8,), (1, 8, 3, 3)])
    y = torch.cudnn_convolution_add_relu(
        x.cuda(), w.cuda(), z.cuda(), 0.5, bias.cuda(), (1, 1), (0, 0), (1, 1), 1
    )
    assert_close(y.cpu(), (nn.functional.conv2d(x, w, bias) + 0.5 * z).relu())


def graph():
    layer, x = nn.Linear(8, 8), torch.randn(4, 8)
    on_device, place = copy.deepcopy(layer).cuda(), torch.zeros(4, 8, device="cuda")
    on_device(place)
    captured = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(captured):
        y = (on_device(place).relu() + 1) * 2
    for scale in 1, 2:
        place.copy_(x * scale)
        captured.replay()
        assert_close(y.cpu(), (layer(x * scale).relu() + 1) * 2)


def memory_statistics():
    before = torch.cuda.memory_allocated()
    x = torch.empty(1 << 20, dtype=torch.uint8, device="cuda")
    assert torch.cuda.memory_allocated() - before == x.numel()
    del x
    assert torch.cuda.memory_allocated() == before
    assert torch.cuda.max_memory_allocated() >= 1 << 20


def compiled():
    x = torch.randn(16, 300)
    for mode in "default", "reduce-overhead":
        function = torch.compile(lambda x: (x.softmax(1) * 2).relu().square().sum(1), mode=mode)
        for _ in range(3):
            assert_close(function(x.cuda()).cpu(), (x.softmax(1) * 2).square().sum(1))


def overrun():
    """Writes one element too many. In a pool it would land in padding or in `neighbour`."""
    for count in 100, 128:
        x, neighbour = torch.zeros(count, device="cuda"), torch.zeros(count, device="cuda")
        code = f"__global__ void set{count}(float* x) {{ x[threadIdx.x] = 1; }}"
        torch.cuda._compile_kernel(code, f"set{count}")((1, 1, 1), (count + 1, 1, 1), [x])
        assert (x.sum().item(), neighbour.sum().item()) == (count, 0)


def unordered_streams():
    x = torch.ones(64, device="cuda")
    doubled = (x + 1) * 2
    with torch.cuda.stream(torch.cuda.Stream()):
        doubled.sum().item()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        torch.manual_seed(0)
        globals()[name]()
