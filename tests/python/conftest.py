"""These tests use the build tree: its command, and the package in build/python."""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WARPSMITH_BUILD_DIR", ROOT / "build"))

sys.path.append(str(BUILD / "python"))

for name in [name for name in os.environ if name.startswith("MIOPEN_")]:
    del os.environ[name]
os.environ["WARPSMITH_DEVICE"] = "sim"
os.environ["WARPSMITH_CACHE_DIR"] = str(BUILD / "test-cache")
os.environ["WARPSMITH_DB_DIR"] = str(BUILD / "test-db")


class Result(subprocess.CompletedProcess):
    def objects(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in an empty folder, with an empty database, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, *paths, status=0, program="warpsmith", stdin="", **variables):
        command = [BUILD / "bin" / program, *shlex.split(line), *paths]
        environment = {**os.environ, "WARPSMITH_DB_DIR": str(tmp_path / "user-db"), **variables}
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, env=environment, timeout=300
        )
        assert done.returncode == status, done.stdout + done.stderr
        return Result(command, done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def miopen_data():
    folder = ROOT.parent / "shared" / "data" / "miopen"
    if not folder.is_dir():
        pytest.skip(f"MIOpen's own files are not at {folder}")
    return folder


@pytest.fixture
def sabotage(tmp_path):
    """Makes every kernel in a private cache, `sabotage.cache`, compute c * b + a for a * b + c."""
    import xxhash

    def spoil():
        for entry in (spoil.cache / "kernels").iterdir():
            body, count = re.subn(
                rb"(fma\.rn\.f32\s+[^,]+,)([^,]+),([^,]+),([^;]+);",
                rb"\1\4,\3,\2;",
                entry.read_bytes()[32:],
            )
            spoil.count += count
            entry.write_bytes(xxhash.xxh3_128_hexdigest(entry.name.encode() + body).encode() + body)
        assert spoil.count > 0

    spoil.cache, spoil.count = tmp_path / "cache", 0
    return spoil


@pytest.fixture
def graphs(monkeypatch):
    """Runs compiled graphs node by node, in place of Inductor's C++, which is slow to build."""
    import torch
    from torch._inductor import compile_fx, decomposition, lowering

    seen = []

    def interpret(module, _inputs, **_options):
        seen.append(module)
        targets = {node.target for node in module.graph.nodes}
        too_late = targets & decomposition.decompositions.keys() - lowering.lowerings.keys()
        assert not too_late, "Inductor takes these only in their decomposed forms"
        return torch._functorch.aot_autograd.make_boxed_func(module.forward)

    partial = functools.partial(compile_fx.compile_fx, inner_compile=interpret)
    monkeypatch.setattr(compile_fx, "compile_fx", partial)
    with torch._functorch.config.patch(enable_autograd_cache=False):
        yield seen
