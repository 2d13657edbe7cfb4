"""The parts of switch.py. Each yields rows."""

import collections
import contextlib
import copy
import functools
import itertools
import math
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import torch
import torchvision
from torch import nn
from torch.nn import functional

import warpsmith.torch

Tensor = Any
Row = dict[str, Any]

MODELS = "resnet50", "mobilenet_v2", "efficientnet_b0", "convnext_tiny", "regnet_y_1_6gf"
LAYOUTS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}
NETWORKS = "detector", "vocoder"
NEW_SIZES, LATER_SIZES = 30, 10
# The steps of each round of fresh processes. The excess is largest before any kernel has compiled.
STALL_ROUNDS = 8, NEW_SIZES, NEW_SIZES
# Our 16-bit result may be this many times as far from the fp32 one as PyTorch's is.
ERROR_FACTOR = 2

_FORKING = multiprocessing.get_context("fork")


def children(count: int) -> ProcessPoolExecutor:
    """Each has caches of its own, cuDNN's and ours. Their parent must not have started CUDA."""
    return ProcessPoolExecutor(count, _FORKING)


def _one_at_a_time(work: Callable[..., Any], cases: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    """Gives each case a process. All prepare at once, until they call their first argument; then
    each in turn has the machine to itself, and is ended with whatever it was still compiling."""

    def serve(pipe: Connection, *case: Any) -> None:
        def wait_for_turn() -> None:
            pipe.send(None)
            pipe.recv()

        pipe.send(work(wait_for_turn, *case))

    started = []
    for case in cases:
        near, far = _FORKING.Pipe()
        process = _FORKING.Process(target=serve, args=(far, *case), daemon=True)
        process.start()
        far.close()
        started.append((process, near))
    for _, pipe in started:
        pipe.recv()
    for process, pipe in started:
        pipe.send(None)
        result = pipe.recv()
        process.kill()
        process.join()
        yield result


def _place(device: str) -> str:
    return "cuda" if device == "cuda" else "cpu"


def _wait(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def _seconds(work: Callable[[], object], device: str, repeats: int = 1) -> float:
    _wait(device)
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    _wait(device)
    return (time.perf_counter() - start) / repeats


def _switched(ours: bool, device: str) -> contextlib.AbstractContextManager[None]:
    return warpsmith.torch.enable(device) if ours else warpsmith.torch.disable()


def _compile(work: Callable[[], object], device: str) -> None:
    with warpsmith.torch.enable(device), warpsmith.torch.warm_up():
        work()


def _in_turns(work: Callable[[], object], device: str, repeats: int) -> tuple[float, float]:
    """PyTorch's seconds and ours: the medians of rounds in which the sides take turns."""
    times: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(5 if device == "cuda" else 1):
        for ours, seconds in times.items():
            with _switched(ours, device):
                work()
                seconds.append(_seconds(work, device, repeats if device == "cuda" else 1))
    return statistics.median(times[False]), statistics.median(times[True])


def _is_right(model: Any, x: Tensor, device: str) -> bool:
    with warpsmith.torch.disable():
        with torch.backends.cudnn.flags(enabled=False):
            exact = copy.deepcopy(model).float()(x.float())
        theirs = model(x)
    with warpsmith.torch.enable(device):
        ours = model(x)
    return bool((ours - exact).norm() <= ERROR_FACTOR * (theirs - exact).norm())


def _our_share() -> float:
    rows = warpsmith.torch.report(reset=True)
    ours = sum(row.calls for row in rows if row.ran_on == "warpsmith")
    return round(ours / max(sum(row.calls for row in rows), 1), 3)


def calls(device: str) -> list[Row]:
    """Operators on tensors so small that the host's time is all."""
    with torch.device(_place(device)):
        x = torch.randn(1, 64, 4, 4).half().to(memory_format=torch.channels_last)
        w = torch.randn(64, 64, 1, 1).half().to(memory_format=torch.channels_last)
        floats, halves = torch.ones(4, 64).unbind(), torch.ones(4, 64).half().unbind()
    doubles, rows = (x.double(), w.double()), []
    backward = torch.ops.aten.convolution_backward.default
    geometry = [1, 1], [0, 0], [1, 1], False, [0, 0], 1
    cases: dict[str, Callable[[], object]] = {
        "conv2d": lambda: functional.conv2d(x, w),
        "conv2d with a bias": lambda: functional.conv2d(x, w, halves[0]),
        "both gradients of conv2d": lambda: backward(x, x, w, None, *geometry, [True, True, False]),
        "batch_norm": lambda: functional.batch_norm(x, *floats),
        "batch_norm with fp16 parameters": lambda: functional.batch_norm(x, *halves),
        "batch_norm with no parameters": lambda: functional.batch_norm(x, *floats[:2]),
        "batch_norm in training": lambda: functional.batch_norm(
            x, floats[0], floats[1], floats[2], floats[3], True
        ),
        "topk": lambda: x.topk(2, 1),
        "conv2d in fp64, which we decline": lambda: functional.conv2d(*doubles),
        "batch_norm in fp64, which we decline": lambda: functional.batch_norm(
            doubles[0], None, None, training=True
        ),
    }
    _compile(lambda: [work() for work in cases.values()], device)
    for name, work in cases.items():
        theirs, ours = _in_turns(work, device, 200)
        rows.append(
            {"call": name, "peer_us": round(theirs * 1e6, 1), "ours_us": round(ours * 1e6, 1)}
        )
    direct = functools.partial(warpsmith.conv_forward, x, w)
    ours = round(_in_turns(direct, device, 200)[0] * 1e6, 1)
    return [
        *rows,
        {"call": "warpsmith.conv_forward", "peer_us": rows[0]["peer_us"], "ours_us": ours},
    ]


def latency(device: str) -> Iterator[Row]:
    """Eager fp16 inference of one image, with cudnn.benchmark for PyTorch alone."""
    models = MODELS if device == "cuda" else MODELS[1:2]
    return _one_at_a_time(_latency, itertools.product(models, LAYOUTS, [device]))


@torch.inference_mode()  # type: ignore[untyped-decorator]
def _latency(wait_for_turn: Callable[[], None], name: str, layout: str, device: str) -> Row:
    torch.manual_seed(0)
    with torch.device(_place(device)):
        model = torchvision.models.get_model(name)
        images = torch.randn(2, 3, *[224 if device == "cuda" else 8] * 2)
    _calibrate(model, images)
    form = {"dtype": torch.half, "memory_format": LAYOUTS[layout]}
    model, x = model.to(**form), images[:1].to(**form)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        model(x)  # cuDNN keeps what it finds, whatever the flag says later.
    step = functools.partial(model, x)
    _compile(step, device)
    is_right = _is_right(model, x, device)
    warpsmith.torch.report(reset=True)
    _wait(device)
    wait_for_turn()
    theirs, ours = _in_turns(step, device, 4)
    return (
        {"model": name, "layout": layout}
        | {"peer_ms": round(theirs * 1e3, 3), "ours_ms": round(ours * 1e3, 3)}
        | {"our_share": _our_share(), "is_right": is_right}
    )


def _calibrate(model: Any, images: Tensor) -> None:
    """Gives an untrained model statistics that keep its values in fp16's range."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
            layer.bias.fill_(1)  # Far fewer values then sit at a ReLU's corner.
    with torch.backends.cudnn.flags(enabled=False):
        model.train()(images)
    model.eval()


class _Detector(nn.Module):  # type: ignore[misc]
    """RetinaNet up to its scores."""

    def __init__(self) -> None:
        super().__init__()
        whole = torchvision.models.detection.retinanet_resnet50_fpn(weights_backbone=None)
        self.backbone, self.head = whole.backbone, whole.head

    def forward(self, x: Tensor) -> Tensor:
        outputs = self.head(list(self.backbone(x).values()))
        return torch.cat([each.flatten() for each in outputs.values()])


class _Residual(nn.Sequential):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _vocoder() -> Any:
    """The layers of HiFi-GAN's V1 generator, with a stage's three branches in series."""
    layers, channels = [nn.Conv1d(80, 512, 7, padding=3)], 512
    for rate in 8, 8, 2, 2:
        up = nn.ConvTranspose1d(channels, channels // 2, 2 * rate, rate, rate // 2)
        layers += [nn.LeakyReLU(0.1), up]
        channels //= 2
        for taps in 3, 7, 11:
            conv = functools.partial(nn.Conv1d, channels, channels, taps, padding="same")
            layers += [
                _Residual(nn.LeakyReLU(0.1), conv(dilation=dilation), nn.LeakyReLU(0.1), conv())
                for dilation in (1, 3, 5)
            ]
    return nn.Sequential(*layers, nn.LeakyReLU(), nn.Conv1d(channels, 1, 7, padding=3))


def _shapes(network: str, count: int) -> list[tuple[int, ...]]:
    rng = random.Random(0)
    if network == "vocoder":
        return [(1, 80, frames) for frames in rng.sample(range(100, 900), count)]
    sides = [(height, width) for height in range(480, 801, 32) for width in range(608, 1345, 32)]
    return [(1, 3, *each) for each in rng.sample(sides, count)]


def stalls(device: str) -> Iterator[Row]:
    """Steps on sizes never seen: with an empty kernel cache, and again when that has filled."""
    rounds = STALL_ROUNDS if device == "cuda" else (1,)
    runs: dict[tuple[str, bool, str], list[_Phase]] = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as caches:
        # The last round alone waits for the compiler, and goes on to the later sizes.
        cases = [
            (network, ours, device, f"{caches}/{network}-{turn}", steps, turn == len(rounds))
            for turn, steps in enumerate(rounds, 1)
            for network, ours in itertools.product(NETWORKS, (False, True))
        ]
        for case, phases in zip(cases, _one_at_a_time(_steps, cases), strict=True):
            for name, run in phases.items():
                runs[case[0], case[1], name].append(run)
    for network, phase in itertools.product(NETWORKS, ("empty", "filled")):
        theirs, ours = runs[network, False, phase], runs[network, True, phase]
        yield (
            {"network": network, "kernel_cache": phase}
            | _excesses(*([run.ms for run in side] for side in (theirs, ours)))
            | {"our_share": round(statistics.mean(run.share for run in ours), 2)}
            | {"is_right": all(run.is_right for run in ours)}
        )


def _excesses(theirs: list[list[float]], ours: list[list[float]]) -> Row:
    """Of each side's times, by process and then by step. The host's noise only ever adds time."""
    their_ms, our_ms = (
        [min(step) for step in itertools.zip_longest(*side, fillvalue=math.inf)]
        for side in (theirs, ours)
    )

    def worst(*runs: list[float]) -> float:
        excesses: list[float] = [a - b for run in runs for a, b in zip(run, their_ms, strict=False)]
        return round(max(excesses), 1)

    return {
        "peer_step_ms": round(statistics.median(their_ms), 1),
        "our_step_ms": round(statistics.median(our_ms), 1),
        "worst_excess_ms": worst(our_ms),
        "in_any_process_ms": worst(*ours),
        "peer_in_any_process_ms": worst(*theirs) if len(theirs) > 1 else "",
        "peer_steps_ms": "; ".join(" ".join(map(str, run)) for run in theirs),
        "ours_steps_ms": "; ".join(" ".join(map(str, run)) for run in ours),
    }


class _Phase(NamedTuple):
    ms: list[float]
    share: float
    is_right: bool


@torch.inference_mode()  # type: ignore[untyped-decorator]
def _steps(
    wait_for_turn: Callable[[], None],
    network: str,
    ours: bool,
    device: str,
    cache: str,
    steps: int,
    goes_on: bool,
) -> dict[str, _Phase]:
    os.environ["WARPSMITH_CACHE_DIR"] = cache
    torch.manual_seed(0)
    count = NEW_SIZES if device == "cuda" else 1
    with torch.device(_place(device)):
        model = _Detector() if network == "detector" else _vocoder()
        first, *inputs = map(torch.randn, _shapes(network, 3 + count + LATER_SIZES))
        _calibrate(model, first)
        model, first, inputs = model.half(), first.half(), [x.half() for x in inputs]
    model(first)  # Loads PyTorch's libraries, on both sides.

    def phase(part: list[Tensor]) -> _Phase:
        warpsmith.torch.report(reset=True)
        with _switched(ours, device):
            ms = [round(1e3 * _seconds(functools.partial(model, x), device), 1) for x in part]
        print(network, "ours" if ours else "PyTorch", ms, flush=True)
        return _Phase(ms, _our_share(), not ours or _is_right(model, inputs.pop(), device))

    _wait(device)
    wait_for_turn()
    phases = {"empty": phase(inputs[:steps])}
    if goes_on:
        with warpsmith.torch.warm_up():
            pass  # Waits for the compiler.
        phases["filled"] = phase(inputs[count : count + LATER_SIZES])
    return phases


def search(device: str) -> Iterator[Row]:
    """The time that cudnn.benchmark takes from ResNet-50's first training steps."""
    results = []
    for side, benchmark in (False, False), (False, True), (True, True):
        with children(1) as child:
            results.append(child.submit(_first_steps, side, benchmark, device).result())
    (plain, _), (theirs, _), (ours, contests) = results
    yield {
        "peer_search_s": round(theirs - plain, 2),
        "our_extra_s": round(ours - theirs, 2),
        "contests": len(contests),
        "won": sum(each.warpsmith_us <= each.pytorch_us for each in contests),
        "peer_us": round(sum(each.pytorch_us for each in contests)),
        "ours_us": round(sum(each.warpsmith_us for each in contests)),
    }


def _first_steps(ours: bool, benchmark: bool, device: str) -> tuple[float, tuple[Any, ...]]:
    """Their seconds, less the waits for the compiler between them, and the report's timings."""
    torch.backends.cudnn.benchmark = benchmark
    with torch.device(_place(device)):
        model = torchvision.models.resnet50().bfloat16().to(memory_format=torch.channels_last)
        x = torch.randn(32, 3, 224, 224).bfloat16().to(memory_format=torch.channels_last)
    total = 0.0
    with _switched(ours, device):
        for _ in range(4):
            with warpsmith.torch.warm_up():
                total += _seconds(lambda: model(x).sum().backward(), device)
    return total, warpsmith.torch.report().timings
