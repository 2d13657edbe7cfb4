"""Runs each check on the files that it applies to."""

import argparse
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from linting import global_structs, layers, project, tidy
from linting.project import CPP_SUFFIXES, ROOT, tool

# Each yields its findings; an empty one is no finding.
Check = Callable[[list[Path], int], Iterator[str]]


def _run(command: list[str], paths: list[Path]) -> str:
    if not paths:
        return ""
    names = [str(path.relative_to(ROOT)) for path in paths]
    program = tool(command[0])
    result = subprocess.run(
        [program, *command[1:], *names], cwd=ROOT, capture_output=True, text=True, check=False
    )
    if result.returncode == 0:
        return ""
    return result.stdout + result.stderr or f"{command[0]} exited with {result.returncode}"


def _cpp(files: list[Path]) -> list[Path]:
    return [path for path in files if path.suffix in CPP_SUFFIXES]


_SCRIPTS = ROOT / "tools/lint", ROOT / "bench/run"


def _python(files: list[Path]) -> list[Path]:
    return [path for path in files if path.suffix in (".py", ".pyi") or path in _SCRIPTS]


def _clang_format(files: list[Path], _jobs: int) -> Iterator[str]:
    yield _run(["clang-format-19", "--dry-run", "--Werror", "--ferror-limit=3"], _cpp(files))


def _layers(files: list[Path], _jobs: int) -> Iterator[str]:
    for path in _cpp(files):
        yield from layers.violations(path)


def _global_structs(files: list[Path], _jobs: int) -> Iterator[str]:
    if _cpp(files):
        library = project.files([ROOT / "src"])
        yield from global_structs.clashes(path for path in library if path.suffix == ".cpp")


def _ruff(files: list[Path], _jobs: int) -> Iterator[str]:
    yield _run(["ruff", "check", "--quiet"], _python(files))
    yield _run(["ruff", "format", "--check", "--quiet"], _python(files))


def _mypy(files: list[Path], _jobs: int) -> Iterator[str]:
    yield _run(["mypy"], [p for p in _python(files) if not p.is_relative_to(ROOT / "tests")])


def _clang_tidy(files: list[Path], jobs: int) -> Iterator[str]:
    units = [unit for path in files for unit in tidy.units_of(path)]
    with ThreadPoolExecutor(jobs) as pool:
        yield from pool.map(tidy.check, units)


CHECKS: dict[str, Check] = {
    "clang-format": _clang_format,
    "layers": _layers,
    "global-structs": _global_structs,
    "ruff": _ruff,
    "mypy": _mypy,
    "clang-tidy": _clang_tidy,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files and folders (default: all)")
    parser.add_argument("--only", action="append", choices=CHECKS, help="run just this check")
    parser.add_argument("-j", "--jobs", type=int, default=2, help="clang-tidy runs at a time")
    arguments = parser.parse_args()
    for path in arguments.paths:
        if not path.exists():
            parser.error(f"{path} does not exist")
    files = project.files([path.resolve() for path in arguments.paths] or [ROOT])

    failed = False
    for name in arguments.only or CHECKS:
        start = time.monotonic()
        clean = True
        for finding in filter(None, CHECKS[name](files, max(arguments.jobs, 1))):
            print(finding.rstrip(), flush=True)
            clean = False
        verdict = "clean" if clean else "FAILED"
        print(f"{name}: {verdict} ({time.monotonic() - start:.0f} s)", flush=True)
        failed |= not clean
    return 1 if failed else 0
