"""clang-tidy on host code and on kernels, with a cache of the passes that were clean."""

import contextlib
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from linting.project import BUILD, ROOT, tool, with_includes

_KERNEL_BUILTINS = Path(__file__).with_name("kernel_builtins.cuh")
# The build leaves these folders out where cuDNN's or cuBLAS's headers are not installed.
_NEED_NVIDIA_HEADERS = ("cudnn", "cublas", "library_client")
_EXAMPLE_OPTIONS = re.compile(r"^// Example options:(.*(?:\n//\s+(?:-D|\.).*)*)", re.MULTILINE)
_NVIDIA_FLAGS = (
    "-xcuda",
    "--cuda-gpu-arch=sm_90a",
    "--cuda-feature=+ptx80",
    "--cuda-path=/nonexistent",  # An installed toolkit must not change the result.
)
_KERNEL_FLAGS = (
    "-std=c++20",
    "--cuda-device-only",
    "-nocudainc",
    "-nocudalib",
    "-D__CUDACC_RTC__",
    f"-I{ROOT / 'src'}",
    f"-include{_KERNEL_BUILTINS}",
)
# Flags that say what to produce rather than how to read the source.
_OUTPUT_FLAGS = ("-O", "-W", "-f", "-g", "-M")


@dataclass(frozen=True)
class Unit:
    """One run of clang-tidy."""

    path: Path
    flags: tuple[str, ...]

    def inputs(self) -> list[Path]:
        forced = [_KERNEL_BUILTINS] if self.path.suffix == ".cu" else []
        configs = [folder / ".clang-tidy" for folder in self.path.parents]
        ours = [config for config in configs if config.is_relative_to(ROOT) and config.exists()]
        return [*with_includes(self.path), *forced, *ours]

    def key(self) -> str:
        """The same in any checkout that has the same content."""
        digest = hashlib.sha256(_version().encode())
        digest.update(shlex.join(self.flags).replace(str(ROOT), "").encode())
        for path in self.inputs():
            digest.update(bytes(path.relative_to(ROOT)))
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        return digest.hexdigest()


@functools.cache
def _version() -> str:
    text = subprocess.check_output([tool("clang-tidy-19"), "--version"], text=True)
    return next(line for line in text.splitlines() if "version" in line)


def _reading_flags(command: str) -> tuple[str, ...]:
    words = iter(shlex.split(command)[1:])
    flags = []
    for word in words:
        if word in ("-o", "-c", "-MT", "-MF"):
            next(words)
        elif not word.startswith(_OUTPUT_FLAGS):
            flags.append(word)
    return tuple(flags)


@functools.cache
def _host_flags() -> dict[Path, tuple[str, ...]]:
    database = BUILD / "compile_commands.json"
    if not database.exists():
        raise SystemExit(f"lint: {database} is missing; `make lint` makes it")
    entries = json.loads(database.read_text())
    return {Path(entry["file"]).resolve(): _reading_flags(entry["command"]) for entry in entries}


def _language_of(options: list[str]) -> tuple[str, ...]:
    is_amd = any(word.startswith("--offload-arch=gfx") for word in options)
    return ("-xhip",) if is_amd else _NVIDIA_FLAGS


def units_of(path: Path) -> list[Unit]:
    """Headers have none: they are checked through the files that include them."""
    if path.suffix == ".cpp":
        folders_above = path.relative_to(ROOT).parent.parts
        if set(folders_above) & set(_NEED_NVIDIA_HEADERS) and path not in _host_flags():
            return []
        # The fuzz targets and the like are not in the default build.
        folders = (f"-I{ROOT / name}" for name in ("include", "src", "tests"))
        return [Unit(path, _host_flags().get(path, ("-std=c++20", *folders)))]
    # A whole CUDA program needs the toolkit's headers, which clang cannot parse. The tests build
    # those with nvcc, warnings being errors.
    if path.suffix == ".cu" and "#include <cuda_runtime" not in path.read_text():
        examples = _EXAMPLE_OPTIONS.findall(path.read_text()) or [""]
        # A line that starts with a dot goes on with a struct's designated initializers.
        joined = (re.sub(r"\n//\s+\.", ".", example) for example in examples)
        options = (shlex.split(example.replace("\n//", " ")) for example in joined)
        defines = ([word for word in words if word.startswith("-")] for words in options)
        return [Unit(path, (*_language_of(words), *_KERNEL_FLAGS, *words)) for words in defines]
    return []


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warpsmith-lint"


def check(unit: Unit) -> str:
    """What clang-tidy found; empty if nothing."""
    key = unit.key()
    stamp = _cache_folder() / key
    if stamp.exists():
        return ""
    command = [tool("clang-tidy-19"), "--quiet", str(unit.path), "--", *unit.flags]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        return result.stdout or result.stderr or f"{unit.path}: clang-tidy died"
    if unit.key() == key:  # Not edited meanwhile.
        with contextlib.suppress(OSError):
            stamp.parent.mkdir(parents=True, exist_ok=True)
            stamp.touch()
    return ""
