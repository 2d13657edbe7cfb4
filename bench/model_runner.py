"""Runs one network through PyTorch and through Warpsmith, in one process, on the same tensors."""

import contextlib
import fcntl
import functools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import torch._functorch.config
from torch._inductor.utils import fresh_cache

import warpsmith.torch
from networks import network
from records import Row

Tensor = Any

ROUNDS, STEPS = 5, 4
# One batch's error is a matter of a few values that land on either side of a corner.
CHECKED_BATCHES = 8
# A whole network magnifies rounding, so we may be this many times as far from fp32 as PyTorch's own
# bf16 result is.
NETWORK_FACTOR = 2
_CHECKED = "output", "gradient", "statistics"


def _error(got: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """The root mean square of the parts' relative errors, so that no large part hides the others.

    It is infinite for a NaN, which max() would pass over.
    """
    norm = torch.linalg.vector_norm
    ratios = [norm(a - b) / norm(b) for a, b in zip(got, expected, strict=True) if b.any()]
    mean = torch.stack(ratios).square().mean().sqrt() if ratios else torch.zeros(())
    return float(mean.nan_to_num(torch.inf, torch.inf))


def _joined(tensors: Iterable[Tensor]) -> list[Tensor]:
    flat = [each.flatten().float() for each in tensors]
    return [torch.cat(flat)] if flat else []


class Turn:
    """The sole use of the GPU, among processes that name one file."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a")
        self._preparing = path.with_name(f"{path.name}.preparing").open("a")
        fcntl.flock(self._preparing, fcntl.LOCK_SH)
        self.waited_seconds = 0.0

    def wait_for_compilers(self) -> None:
        """Inductor uses the GPU as it compiles, so nothing is timed until all have finished."""
        fcntl.flock(self._preparing, fcntl.LOCK_UN)
        fcntl.flock(self._preparing, fcntl.LOCK_EX)

    def close(self) -> None:
        """Inductor's workers inherit the files, so a case that fails would hold up all others."""
        for file in self._file, self._preparing:
            fcntl.flock(file, fcntl.LOCK_UN)

    def __enter__(self) -> None:
        start = time.perf_counter()
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self.waited_seconds += time.perf_counter() - start

    def __exit__(self, *_exception: object) -> None:
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        fcntl.flock(self._file, fcntl.LOCK_UN)


class Runner:
    def __init__(self, case: Row, turn: Turn, with_peer: bool) -> None:
        self._turn, self._sides = turn, ("peer", "ours") if with_peer else ("ours",)
        self._is_compiled = case["mode"] == "compiled"
        build, shape, self._trains = network(case["model"])
        layout = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
        layout = torch.contiguous_format if case["mode"] == "nchw" else layout
        torch.manual_seed(0)
        with torch.device("cuda"):
            self._model = build().to(memory_format=layout).train(self._trains)
            self._input = torch.randn(shape).to(memory_format=layout)
        self._calm()
        if not self._trains:
            self._model.bfloat16()
            self._input = self._input.bfloat16()
        self._initial = [each.clone() for each in self._model.buffers()]
        self._calls = {side: self._callable(side) for side in self._sides}
        self._labels: Tensor = None
        self._random = torch.Generator("cuda")

    def _calm(self) -> None:
        """As initialised, a deep network of batch norms and ReLUs is chaotic: in bf16 PyTorch's own
        gradients are off by their whole size. Moving values away from the corners calms it."""
        for module in self._model.modules():
            if type(module).__name__.startswith(("Drop", "Stochastic")):
                module.eval()
            elif isinstance(module, torch.nn.BatchNorm2d) and self._trains:
                torch.nn.init.constant_(module.bias, 3)
                # A scale of zero, at the end of a residual branch, would hide its gradients.
                torch.nn.init.ones_(module.weight)

    def _callable(self, side: str) -> Callable[[Tensor], Tensor]:
        if not self._is_compiled:
            model: Callable[[Tensor], Tensor] = self._model
            return model

        def backend(graph: Any, inputs: Sequence[Any]) -> Any:
            """Compiles both passes beside other processes, and then waits for the GPU."""
            compiler = torch._dynamo.lookup_backend("inductor" if side == "peer" else "warpsmith")
            with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
                compiled = compiler(graph, inputs)
            with warpsmith.torch.warm_up():
                pass  # Its end waits for our kernels.
            self._turn.__enter__()
            return compiled

        return torch.compile(self._model, backend=backend, fullgraph=True)  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def _side(self, side: str) -> Iterator[None]:
        torch.backends.cudnn.benchmark = side == "peer"
        is_on = side == "ours" and not self._is_compiled
        with (
            warpsmith.torch.enable() if is_on else warpsmith.torch.disable(),
            torch._inductor.config.patch(freezing=side == "peer" and not self._trains),
        ):
            yield

    def _step(self, call: Any, x: Tensor, autocast: bool = True) -> Tensor:
        if not self._trains:
            with torch.no_grad():
                return call(x)
        self._model.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=autocast):
            output = call(x)
            if self._labels is None:
                place = {"device": "cuda", "generator": self._random.manual_seed(0)}
                self._labels = torch.randint(output.shape[1], output[:, 0].shape, **place)
            loss = torch.nn.functional.cross_entropy(output, self._labels)
        loss.backward()
        return output.detach()

    def _results(self, call: Any, autocast: bool = True) -> dict[str, list[Tensor]]:
        """Of the same batches each time. The vectors' gradients are one part, as some vanish."""
        parts: dict[str, list[Tensor]] = {name: [] for name in _CHECKED}
        for seed in range(1, CHECKED_BATCHES + 1):
            for buffer, initial in zip(self._model.buffers(), self._initial, strict=True):
                buffer.copy_(initial)
            x = torch.empty_like(self._input).normal_(generator=self._random.manual_seed(seed))
            parts["output"] += _joined([self._step(call, x if autocast else x.float(), autocast)])
            if self._trains:
                gradients = [p.grad for p in self._model.parameters() if p.grad is not None]
                parts["gradient"] += [each for each in gradients if each.dim() > 1]
                parts["gradient"] += _joined(each for each in gradients if each.dim() < 2)
                parts["statistics"] += _joined(
                    filter(torch.is_floating_point, self._model.buffers())
                )
        return parts

    def _exact_results(self) -> dict[str, list[Tensor]]:
        """Leaves the model in fp32."""
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return self._results(self._model.float(), autocast=False)

    def measure(self, profile: Path | None) -> tuple[Row, bool]:
        """The row's measured columns, and whether our results are right."""
        row, results = {}, {}
        if self._is_compiled and len(self._sides) > 1:
            torch.compile(torch.sin)(torch.ones(1, device="cuda"))  # Starts the compiler for both.
        for side in self._sides:
            start = time.perf_counter() - self._turn.waited_seconds
            with self._side(side), fresh_cache(delete=False), contextlib.ExitStack() as stack:
                stack.push(self._turn) if self._is_compiled else stack.enter_context(self._turn)
                with warpsmith.torch.warm_up():
                    self._step(self._calls[side], self._input)
                torch.cuda.synchronize()
                row[f"{side}_first_s"] = (
                    f"{time.perf_counter() - self._turn.waited_seconds - start:.1f}"
                )
                warpsmith.torch.report(reset=True)
                results[side] = self._results(self._calls[side])
        print(warpsmith.torch.report())
        self._turn.wait_for_compilers()
        with self._turn:
            row |= self._times(profile)
            exact = self._exact_results()
            errors = {
                f"{side}_{n}_error": _error(results[side][n], exact[n])
                for side in results
                for n in _CHECKED
            }
        is_right = "peer" not in self._sides or all(
            errors[f"ours_{name}_error"] <= NETWORK_FACTOR * errors[f"peer_{name}_error"]
            for name in _CHECKED
        )
        row |= {name: f"{error:.2e}" for name, error in errors.items()}
        return row | {"gpu": torch.cuda.get_device_name()}, is_right

    def _times(self, profile: Path | None) -> Row:
        """The sides take turns. Compiled steps are timed as replays of a CUDA graph too."""
        row = {}
        steps: dict[tuple[str, str], Callable[[], object]] = {}
        for side in self._sides:
            with self._side(side):
                step = functools.partial(self._step, self._calls[side], self._input)
                self._model.zero_grad()
                torch.cuda.synchronize()
                torch.cuda.reset_peak_memory_stats()
                before = torch.cuda.memory_allocated()
                step()
                row[f"{side}_peak_mb"] = f"{(torch.cuda.max_memory_allocated() - before) / 1e6:.0f}"
                if self._is_compiled:
                    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                        step()
                    steps[side, "ungraphed_ms"] = step
                steps[side, "ms"] = graph.replay if self._is_compiled else step
        times: dict[str, list[float]] = {f"{side}_{column}": [] for side, column in steps}
        for (side, column), run in [*steps.items()] * ROUNDS:
            with self._side(side):
                first, last = (torch.cuda.Event(enable_timing=True) for _ in range(2))
                run()  # The host keeps the lead that it gains, as it would in training.
                first.record()
                for _ in range(STEPS):
                    run()
                last.record()
                last.synchronize()
                times[f"{side}_{column}"].append(first.elapsed_time(last) / STEPS)
        # The profiler slows every later launch, so it comes last.
        for side in self._sides if profile else ():
            with self._side(side):
                Path(f"{profile}-{side}.txt").write_text(_profile(steps[side, "ms"]))
        self._model.zero_grad()
        row |= {f"{side}_ungraphed_ms": "" for side in self._sides}
        return row | {name: f"{statistics.median(each):.2f}" for name, each in times.items()}


def _profile(step: Callable[[], object]) -> str:
    """The time and the count of launches by kernel, and then every launch in order. A kernel that
    starts early is charged only from the end of the one before it."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        step()
        torch.cuda.synchronize()
    events = [event for event in profiler.events() if event.device_type.name == "CUDA"]
    events.sort(key=lambda event: event.time_range.end)
    ends = [events[0].time_range.start, *(event.time_range.end for event in events)]
    launches = [(event.name[:120], ends[i + 1] - ends[i]) for i, event in enumerate(events)]
    times: Counter[str] = Counter()
    for name, us in launches:
        times[name] += us
    counts = Counter(name for name, _ in launches)
    lines = [f"{times.total():9.0f} {len(launches):4} in all"]
    lines += [f"{us:9.0f} {counts[name]:4} {name}" for name, us in times.most_common()]
    return "\n".join([*lines, "", *(f"{us:9.1f} {name}" for name, us in launches), ""])
