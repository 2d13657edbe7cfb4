"""What surrounds the library: its installation, the benchmark's arithmetic and the linter."""

import csv
import subprocess
import sys

import pytest

import figures
from conftest import BUILD, ROOT
from conv_cases import KEY_COLUMNS, SUITES, read_cases, shuffled
from linting import global_structs, layers, project
from records import ResultFile, speedup_table


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_example_builds_against_an_installed_copy(tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert "version" in output_of(prefix / "bin/MIOpenDriver", "--version")
    build = tmp_path / "build"
    output_of(
        "cmake", "-GNinja", "-S", ROOT / "examples", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    output_of("cmake", "--build", build)
    rows = [line.split() for line in output_of(build / "edge_filter").splitlines()[1:]]
    edge, middle = ([str(size * sign) for sign in (0, 0, 1, 1, 0, -1, -1, 0)] for size in (3, 4))
    assert rows == [edge, middle, middle, edge]


def test_the_package_runs_the_command(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    assert "version" in output_of(sys.executable, "-m", "warpsmith", "--version")


def test_the_benchmark_lists_canonical_lines(cli, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    lines = output_of(sys.executable, ROOT / "bench/conv.py", "--list")
    assert len(read_cases()) == len(lines.splitlines()) == 756
    rows = cli("run --dry-run --json -", stdin=lines).objects()
    assert [row["problem"] for row in rows] == lines.splitlines()


def test_the_test_half_shares_no_layer_or_architecture_with_the_other_suites():
    tuned, fit, test = (read_cases(SUITES[name]) for name in ("tuned", "fit", "test"))
    layers = {case.problem.removesuffix(" --add_bias 1") for case in tuned + fit}
    assert not any(case.problem.removesuffix(" --add_bias 1") in layers for case in test)
    assert {case.group for case in fit}.isdisjoint(case.group for case in test)
    assert all(case.geometry.flags() == case.problem for case in fit[::12])
    groups = {case.group for case in fit}
    assert {case.group for case in shuffled(fit)[: len(groups)]} == groups


def test_the_floors_are_those_of_the_peers_survey():
    survey = ROOT.parent / "shared/bench/conv-peer-h100.csv"
    if not survey.exists():
        pytest.skip(f"{survey} is absent")
    rows = csv.DictReader(survey.read_text().splitlines())
    floors = {tuple(row[name] for name in KEY_COLUMNS): float(row["floor_us"]) for row in rows}
    assert {case.key(): case.floor_us() for case in read_cases()} == pytest.approx(floors, abs=0.01)


def test_a_partial_run_updates_its_own_rows(tmp_path):
    def results():
        return ResultFile(tmp_path / "r.csv", ("group", "variant"), [("a", "u"), ("a", "v")])

    results().save(("b", "u"), 9, 1, None, "s", "card")
    results().save(("a", "v"), 1, 1, 2, "s", "card")
    results().save(("a", "u"), 1, 1, 1, "s", "card")
    results().save(("a", "u"), 8, 1, 1, "s", "card")
    assert list(results().rows) == [("a", "u"), ("a", "v"), ("b", "u")]
    table = speedup_table(list(results().rows.values()), "group", "variant")
    assert "| a | 8.00 | 0.50 | 2.00 |" in table
    assert "1 slower than the peer, the worst at 0.50; 1 more failed" in table


def test_the_docs_tables_are_those_of_the_saved_results(tmp_path):
    output_of(sys.executable, ROOT / "bench/run", "figures", "--check")
    page = tmp_path / "page.md"
    page.write_text("Above.\n<!-- bench/gemm.py --report -->\n9 cases\n<!-- end -->\nBelow.\n")
    text = figures.filled(page, plots=False)
    assert "42 cases" in text and "9 cases" not in text and text.endswith("-->\nBelow.\n")


def test_the_layering_check_can_fail(tmp_path, monkeypatch):
    monkeypatch.setattr(layers, "ROOT", tmp_path)
    monkeypatch.setattr(project, "_INCLUDE_ROOTS", [tmp_path / "src"])
    low, high = tmp_path / "src/core/low.hpp", tmp_path / "src/tune/high.hpp"
    for path, other in ((low, "tune/high.hpp"), (high, "core/low.hpp")):
        path.parent.mkdir(parents=True)
        path.write_text(f'#include "{other}"\n')
    assert layers.violations(high) == []
    assert layers.violations(low) == [
        "src/core/low.hpp: src/core may not include src/tune/high.hpp"
    ]


def test_the_check_of_global_structs_can_fail(tmp_path):
    (tmp_path / "a.h").write_text("struct Params {\n};\n")
    (tmp_path / "b.h").write_text("typedef struct {\n} Params;\n")
    (tmp_path / "c.h").write_text("WS_BEGIN_NAMESPACE(c)\nstruct Params {\n};\n")
    a, b, c = (tmp_path / f"{name}.cpp" for name in "abc")
    for source in (a, b, c):
        source.write_text(f'#include "{source.stem}.h"\n')
    assert global_structs.clashes([a, c]) == []
    assert len(global_structs.clashes([a, b, c])) == 1
