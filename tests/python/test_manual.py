"""Checks the links in docs/, and follows its tutorials as a reader would.

A block after "this as `NAME`:" is saved under that name, and a diff is applied to the file that was
named last. The commands of the console blocks run in one shell. Each other line there must appear
in that command's output, in order, where "..." stands for any text. A command must succeed, unless
its output is an error's report or the next command shows its status.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys

import pytest

from conftest import BUILD, ROOT

_BLOCK = re.compile(r"(.*?)^```(\w+)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
_END = "the command has ended with status"


class Reader:
    def __init__(self, folder):
        tools = folder / "bin"
        tools.mkdir()
        programs = {"python": sys.executable, "hipcc": f"{ROOT}/tests/hip/hipcc {BUILD}/rocm"}
        for name, command in programs.items():
            (tools / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (tools / name).chmod(0o755)
        environment = os.environ | {
            "PATH": f"{tools}:{BUILD / 'bin'}:{os.environ['PATH']}",
            "PYTHONPATH": str(BUILD / "python"),
            "TORCHINDUCTOR_CACHE_DIR": str(BUILD / "test-cache/inductor"),
            # Inductor's vector code takes half a minute to probe for and to compile.
            "ATEN_CPU_CAPABILITY": "default",
            "TORCHINDUCTOR_VEC_ISA_OK": "0",
            "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0",
            "WARPSMITH_SIM_THREADS": "1",  # The first thread to go wrong is then always the same.
        }
        self.folder = folder
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.shell = subprocess.Popen(["bash"], cwd=folder, env=environment, text=True, **pipes)

    def run(self, command, expected, may_fail):
        script = f'{{ {command}; }} </dev/null; s=$?; echo "{_END} $s"; (exit $s)'
        print(script, file=self.shell.stdin, flush=True)
        output = ""
        while _END not in (line := self.shell.stdout.readline()):
            assert line, f"the shell has exited: {output}"
            output += line
        reports_error = any(each.startswith("error:") for each in expected)
        assert may_fail or int(line.split()[-1]) == reports_error, f"{command}\n{output}"
        # Reports give files with their folders, which for a cached kernel is an earlier run's.
        lines = iter(re.sub(r"(?<=at )\S*/", "", output).splitlines())
        for each in expected:
            pattern = ".*".join(re.escape(part.strip()) for part in each.split("..."))
            assert any(re.search(pattern, line) for line in lines), f"no '{each}' in\n{output}"

    def follow(self, text):
        for prose, language, block in _BLOCK.findall(text):
            names = re.findall(r"`(\w+\.\w+)`", prose)
            if language == "console":
                steps = block.removeprefix("$ ").split("\n$ ")
                for step, following in zip(steps, [*steps[1:], ""], strict=True):
                    command, *expected = step.splitlines()
                    self.run(command, expected, following.startswith("echo $?"))
            elif language == "diff":
                before, after = (
                    "".join(line[1:] for line in block.splitlines(True) if line[0] != other)
                    for other in "+-"
                )
                path = self.folder / names[-1]
                assert before in path.read_text()
                path.write_text(path.read_text().replace(before, after))
            else:
                (self.folder / names[-1]).write_text(block)


@pytest.fixture
def reader(tmp_path):
    made = Reader(tmp_path)
    with made.shell:
        yield made


def tutorial(name):
    return (ROOT / f"docs/tutorial-{name}.md").read_text()


def test_speeding_up_a_model(reader):
    pytest.importorskip("torch")
    reader.follow(tutorial("pytorch"))


def test_tuning_and_reviewing_a_database(reader):
    reader.follow(tutorial("tuning"))
    assert "gained" in (reader.folder / "review.md").read_text().lower()


def test_finding_faults(reader):
    cuda, hip, triton = tutorial("faults").split("## The same in")
    for text, has_tools, tools in (
        (cuda, shutil.which("nvcc"), "nvcc"),
        (hip, (BUILD / "rocm").is_dir(), "ROCm in build/rocm"),
        (triton, importlib.util.find_spec("triton"), "Triton"),
    ):
        if not has_tools:
            pytest.skip(f"the rest needs {tools}")
        reader.follow(text)


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_leads_somewhere():
    def prose(path):
        return re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)

    broken = [
        f"{page.name}: {name}#{anchor}"
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page))
        if not (target := page.parent / (name or page.name)).exists()
        or (anchor and anchor not in anchors_of(prose(target)))
    ]
    assert broken == []
