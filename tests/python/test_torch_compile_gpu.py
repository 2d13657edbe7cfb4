"""What only a GPU shows of torch.compile(backend="warpsmith"). Skipped without one."""

import copy
import random

import pytest

from compile_support import fresh_compiler, image  # noqa: F401
from random_networks import SEEDS, STEPS, draw_network, results
from torch_support import assert_alike, clean_state, nn, torch, warpsmith  # noqa: F401

F = torch.nn.functional
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.filterwarnings("default"),
]


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()),
            *(nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)),
        )

    def forward(self, x):
        return F.relu(self.body(x) + x)


class Checkpointed(Block):
    def forward(self, x):
        return torch.utils.checkpoint.checkpoint(super().forward, x, use_reentrant=False)


class Concatenating(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.second = (Block(width).body[:3] for _ in range(2))
        self.merge = nn.Conv2d(3 * width, width, 1)

    def forward(self, x):
        y = self.first(x)
        return F.max_pool2d(self.merge(torch.cat([x, y, self.second(y)], 1)), 3, 2, ceil_mode=True)


def classifier(block=Block, width=64):
    stem = nn.Conv2d(3, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10)
    return nn.Sequential(*stem, Block(width), block(width), *head).cuda()


def losses(call, model, steps, rate=0.02):
    """Of learning to tell ten textures apart under noise, from the same batches each time."""
    random = {"device": "cuda", "generator": torch.Generator("cuda").manual_seed(1)}
    textures = torch.randn(10, 3, 4, 4, **random).repeat(1, 1, 4, 4)
    optimizer, seen = torch.optim.SGD(model.parameters(), rate, momentum=0.9), []
    for _ in range(steps):
        labels = torch.randint(10, (64,), **random)
        images = textures[labels] + 4 * torch.randn(64, 3, 16, 16, **random)
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            output = call(images)
        loss = F.cross_entropy(output.float(), labels)
        loss.backward()
        optimizer.step()
        seen.append(loss.detach())
    return torch.stack(seen)


def assert_follows(call, model, twin, steps, window):
    ours, theirs = (
        losses(*each, steps).view(-1, window).mean(1) for each in ((call, model), (twin, twin))
    )
    print("losses", ours.tolist(), theirs.tolist())
    torch.testing.assert_close(ours, theirs, rtol=0.05, atol=0.02)
    assert "conv_forward + moments" in {row.operation for row in warpsmith.torch.report()}
    return ours


@pytest.mark.parametrize("block", [Block, Concatenating])
def test_training_in_cuda_graphs_follows_pytorchs_loss(block):
    model = classifier(block)
    twin = copy.deepcopy(model)
    skips = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    fast = torch.compile(model, backend="warpsmith", mode="reduce-overhead")
    means = assert_follows(fast, model, twin, steps=300, window=50)
    assert means[-1] < means[0] / 2
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == skips
    # The graph's replays are not counted.
    assert max(row.calls for row in warpsmith.torch.report()) < 100
    assert {int(each) for each in model.buffers() if each.dim() == 0} == {300}
    # The two sets of weights have drifted apart, so running statistics are compared on one set.
    twin.load_state_dict(model.state_dict())
    for call, module in (fast, model), (twin, twin):
        losses(call, module, steps=30, rate=0)
    for ours, theirs in zip(model.buffers(), twin.buffers(), strict=True):
        assert (ours - theirs).float().norm() <= 0.01 * theirs.float().norm()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graphs_agree_under_inductors_own_code(seed):
    """The steps that concatenate are drawn most, as the simulator's tests stop before that pass."""
    model = draw_network(random.Random(seed), STEPS + STEPS[-3:] * 5)
    x = image(4).to(memory_format=torch.channels_last)
    # On the CPU, since PyTorch 2.11's padded average pooling has a wrong gradient on the GPU.
    expected = results(model, x, False)
    got = [each.cpu() for each in results(model.cuda(), x.cuda(), True)]
    assert_alike(got, expected, 2e-4, strides=False)


def test_a_plain_compile_of_a_checkpointed_model_under_ddp(tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        model = classifier(Checkpointed, width=128)
        twin = copy.deepcopy(model)
        wrapped = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
        with warpsmith.torch.enable("cuda"):
            fast = torch.compile(wrapped)
            assert_follows(fast, model, twin, steps=20, window=5)
    finally:
        torch.distributed.destroy_process_group()
