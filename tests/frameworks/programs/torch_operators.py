"""Compares PyTorch's operators on "cuda" with the CPU, on the samples of its own OpInfo database.

Run it under `warpsmith sim`. It prints a line of JSON for each operator, whose outcome is "agrees",
"refused" with the simulator's reason, or else "wrong", "reported" or "failed". The last line
counts them.
"""

import argparse
import json
import os
import random
import re
import signal
import sys
import tempfile
import warnings
from itertools import islice

import torch
from torch.testing._internal.common_device_type import onlyCPU, onlyCUDA
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

DTYPES = (torch.float32, torch.complex64, torch.int64, torch.bool)
SECONDS = 300


def dtype_for(op, wanted):
    shared = op.supported_dtypes("cpu") & op.supported_dtypes("cuda")
    return next((dtype for dtype in wanted if dtype in shared), None)


def is_comparable(op, dtype):
    """False for what is random or of one device, or what PyTorch's own comparison leaves out."""
    aten = getattr(torch.ops.aten, op.name, None)
    overloads = [getattr(aten, name) for name in getattr(aten, "overloads", list)()]
    if any(torch.Tag.nondeterministic_seeded in overload.tags for overload in overloads):
        return False
    return not any(
        rule in (onlyCPU, onlyCUDA)
        or (
            getattr(rule, "test_name", None) == "test_compare_cpu"
            and rule.is_active("TestCommon", "test_compare_cpu", "cuda", dtype, {})
            and any(decorator.__module__ == "unittest.case" for decorator in rule.decorators)
        )
        for rule in op.decorators
    )


def with_leaves(sample, device=None):
    """Its tensors with no history. Those on "cuda" keep their strides."""

    def move(value):
        if not isinstance(value, torch.Tensor):
            return value
        leaf = value.detach().to(device, copy=True) if device else value.detach()
        return leaf.requires_grad_(value.requires_grad)

    moved = sample.transform(move)
    if device and "device" in moved.kwargs:
        moved.kwargs["device"] = device
    return moved


def evaluate(op, sample):
    """The results, and the gradients of a weighted sum of them."""
    result = op(sample.input, *sample.args, **sample.kwargs)
    # This takes away what is not unique, such as the signs of eigenvectors.
    results = tree_leaves(sample.output_process_fn_grad(result))

    def differentiable(values):
        return [x for x in values if isinstance(x, torch.Tensor) and x.requires_grad]

    inputs = differentiable(tree_leaves([sample.input, sample.args, sample.kwargs]))
    outputs = [y for y in differentiable(results) if y.layout == torch.strided]
    if inputs and outputs:
        seeded = torch.Generator().manual_seed(1)
        weights = [torch.rand(y.shape, generator=seeded).to(y.device, y.dtype) for y in outputs]
        results += torch.autograd.grad(outputs, inputs, weights, allow_unused=True)
    return [x.detach().cpu() if isinstance(x, torch.Tensor) else x for x in results]


def compare(op, dtype, count):
    """None, or how the first sample that differs does."""
    torch.manual_seed(0)
    differentiates = op.supports_autograd and all(
        dtype in op.supported_backward_dtypes(device) for device in ("cpu", "cuda")
    )
    samples = list(islice(op.sample_inputs("cuda", dtype, requires_grad=differentiates), 8 * count))
    tolerance = max(1e-3, 8 * torch.finfo(dtype).eps) if dtype.is_floating_point else 1e-3
    compared = 0
    for sample in random.Random(0).sample(samples, min(count, len(samples))):
        try:
            wanted = evaluate(op, with_leaves(sample, "cpu"))
        except RuntimeError:
            continue  # A few samples are for "cuda" alone.
        results = evaluate(op, with_leaves(sample))
        compared += 1
        try:
            for result, right in zip(results, wanted, strict=True):
                if isinstance(right, torch.Tensor | int | float | complex):
                    torch.testing.assert_close(
                        result, right, atol=tolerance, rtol=tolerance, equal_nan=True
                    )
        except AssertionError as error:
            return f"{sample.summary()}: {error}"
    assert compared > 0, "the CPU takes none of the samples"
    return None


def run_alone(op, dtype, count):
    """In a process of its own, since the simulator gives each reason once."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        if os.fork() == 0:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            signal.setitimer(signal.ITIMER_PROF, SECONDS)
            try:
                difference = compare(op, dtype, count)
                print(f"wrong: {difference}" if difference else "agrees:", flush=True)
            except Exception as error:
                print(f"failed: {type(error).__name__}: {error}", flush=True)
            os._exit(0)
        status = os.wait()[1]
        log.seek(0)
        text = log.read()
    for outcome, start in [
        ("refused", "warpsmith: error:"),
        ("reported", "error:"),
        ("wrong", "wrong:"),
        ("failed", "failed:"),
        ("agrees", "agrees:"),
    ]:
        if found := re.search(f"^{start} ?(.*)", text, re.MULTILINE | re.DOTALL):
            return outcome, found[1].splitlines()[0] if outcome == "refused" else found[1].strip()
    return "failed", f"wait status {status}: {text}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="these operators, in place of a seeded choice")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--operators", type=int, default=200)
    parser.add_argument("--samples", type=int, default=4, help="for each operator")
    parser.add_argument("--dtype", help="by default float32, or another if the operator lacks it")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # The database has only asked about the device, and the simulated one survives a fork.
    torch.cuda._is_in_bad_fork = lambda: False
    wanted = [getattr(torch, options.dtype)] if options.dtype else DTYPES
    cases = [(op, dtype_for(op, wanted)) for op in sorted(op_db, key=lambda op: op.full_name)]
    cases = [(op, dtype) for op, dtype in cases if dtype and is_comparable(op, dtype)]
    print(f"{len(cases)} of {len(op_db)} operators can be compared", file=sys.stderr)
    if options.names:
        cases = [case for case in cases if case[0].full_name in options.names]
    else:
        random.Random(options.seed).shuffle(cases)
        del cases[options.operators :]
    for op, dtype in cases:
        outcome, detail = run_alone(op, dtype, options.samples)
        row = {"name": op.full_name, "dtype": str(dtype), "outcome": outcome, "detail": detail}
        print(json.dumps(row), flush=True)
    print(json.dumps({"operators": len(cases)}))


if __name__ == "__main__":
    main()
