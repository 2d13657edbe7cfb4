"""Lists and logs, through `warpsmith run`."""

import json
import pprint
from pathlib import Path

import pytest

from conftest import ROOT

A = "conv -n 1 -c 2 -H 5 -W 5 -k 3 -y 3 -x 3 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -g 1 -F 1"
B = "convfp16 -n 2 -c 4 -H 6 -W 6 -k 4 -y 1 -x 1 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -g 1 -F 2"
CLEAN = f"{A}\n{B}\n"


def problems(result):
    return [row["problem"] for row in result.objects()]


def read(cli, content, **options):
    Path("list").write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli("run --dry-run --json list", **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        f"\ufeff{A}\n\ufeff{B}\n",
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace(" ", " \t"),
        CLEAN.replace("conv", "CONV"),
        f"# {B}\n\n{A} # -n 9\n{A} -t 1 -i 5\n  {B}\n{A}\n",
        CLEAN.replace(" -k", " \\\r\n    -k").replace(" -g", " \\ \n-g"),
        f"./bin/MIOpenDriver \\\n {A}\n.\\bin\\MIOpenDriver.exe {B}\n",
        f"#!/bin/sh\nset -e\nX=1 $DRIVER {A} 2>&1 | tee log; "
        f"warpsmith {B} --device sim --json > x\n",
        f'Run `{A}`, or\n["{B}",\n',
        f"epoch 1: it's 0.3\n"
        f"[0] MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver {A} -t 1\n"
        f"MIOpen(HIP): Info [Find] conv is slow\n\x1b[32mMIOpenDriver {B}\x1b[0m\n\xff\0junk\n",
    ],
    ids=range(16),
)
def test_a_list_as_people_have_it_reads_like_a_clean_one(cli, content):
    assert problems(read(cli, content)) == [A, B]


def test_flags_that_a_shell_would_take(cli):
    (row,) = read(cli, f"{A} -_ 3 -! 9 -# 2 '-@' 1 -\\$ 0 -& 0 -d \"a file\"").objects()
    assert "--in_d 9" in row["problem"]
    assert "--conv_stride_d 2" in row["problem"]


def test_miopen_logs_the_channels_of_one_group_when_transposed(cli):
    line = "conv -n 1 -c 4 -H 5 -W 5 -k {} -m trans -g 2 -F 1"
    logged = "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver " + line.format(3)
    assert problems(read(cli, logged)) == problems(read(cli, line.format(6)))


def test_bad_lines_are_numbered_and_the_rest_run(cli):
    lines = [
        "conv -n x",
        "cnov -n 1 -c 2 -k 3 -m conv -g 1",
        A,
        "MIOpenDriver frobnicate -n 1",
        "conv -n x",
        "conv" + " -n 1" * 4000,
        "-c 3 -H 4 -W 4",
        "conv \u2013n 1",
    ]
    result = cli("run --json -", stdin="\n".join(lines), status=2)
    assert [(row["where"], row["outcome"]) for row in result.objects()] == [("stdin:3", "ok")]
    assert [line.split("stdin:")[1][0] for line in result.stderr.splitlines()] == list("124678")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "no line holds a problem"), (b"\x1f\x8b\x08", "gunzip")],
)
def test_a_file_that_is_no_list_is_refused(cli, content, message):
    assert message in read(cli, content, status=2).stderr


def test_a_file_past_the_limit_is_refused_unread(cli):
    with Path("huge").open("wb") as file:
        file.truncate((1 << 30) + 1)
    assert str(1 << 30) in cli("run huge", status=2).stderr


def test_the_cases_from_bug_reports_all_get_a_solver(cli):
    assert len(cli("run --dry-run --json", ROOT / "tests/cases/conv.txt").objects()) == 18


def test_every_line_of_miopens_model_lists_gets_a_solver(cli, miopen_data):
    files = sorted((miopen_data / "commands").glob("*.txt"))
    assert sum(len(file.read_text().splitlines()) for file in files) == 4897
    result = cli("run --dry-run --json", *files)
    assert not result.stderr
    assert len(result.objects()) > 2900
    assert all(row["solver"] for row in result.objects())


LOGS = ROOT / "tests/cases/logs"
SIX = "convfp16 -n 1 -c 8 -H 6 -W 6 -k 8 -F 1"
LOGGED = "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver "


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("pool_old_flags.txt", ["pool --input 3x5x9x9 -v 2 -u 2 -F 1"]),
        ("python_list.txt", [SIX]),
        ("json_wrapped.log", [SIX]),
        ("wrapped_console.log", [f"{SIX} -p 1 -q 1 -g 8 -F 4", f"{SIX} -c 4 -k 4 -p 1 -q 1 -F 4"]),
        ("other_command.log", ["conv -n 1 -F 1"]),
    ],
)
def test_logs_as_people_have_them(cli, name, lines):
    found = problems(cli("run --dry-run --json", LOGS / name))
    assert found == problems(read(cli, "\n".join(lines)))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("script_variable.sh", "'${EXTRA}' is a shell variable that was not expanded"),
        ("mistyped.txt", "mistyped.txt:1: 'convbf16' is no operation"),
    ],
)
def test_logs_with_a_bad_line(cli, name, message):
    assert message in cli("run --dry-run", LOGS / name, status=2).stderr


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("activ -m 10 -A -1 -B 1 -G 0", "activ -m clamp -A -1 -B 1"),
        ("lrn -A 0.1 -B 0.75 -F 1 -H 4 -K 2 -N 3 -W 4 -c 5 -m 1 -n 2", None),
        ("lrn -m 0", "lrn -m within"),
        ("pool -d 3 -M 0 -n 2 -c 3 -D 4 -H 5 -W 6 -Z 2", "pool --input 2x3x4x5x6 -Z 2"),
    ],
)
def test_miopens_spellings(cli, theirs, ours):
    ours = ours or theirs.replace("-m 1", "-m cross")
    assert problems(read(cli, theirs)) == problems(read(cli, ours))


def test_every_line_that_todays_miopen_logs_runs(cli):
    rows = cli("run --json", LOGS / "miopen_today.log").objects()
    assert {row["outcome"] for row in rows} == {"ok"}
    assert {int(row["where"].rpartition(":")[2]) for row in rows} == set(range(1, 10))
    assert sum("-m clamp -A -1 -B 1" in row["problem"] for row in rows) == 1


def test_commands_within_literals(cli):
    words = [A.split(), B.split()]
    for content in [
        repr(words),
        json.dumps(words),
        json.dumps(words, indent=2),
        "\n".join(pprint.pformat(each, width=40, compact=True) for each in words),
        json.dumps([A, B]),
        json.dumps({"log": f"start\n{A}\r\n{B}\n", "time": "12:00"}),
        repr(CLEAN.encode()),
    ]:
        assert problems(read(cli, content)) == [A, B], content


def test_a_line_wrapped_anywhere_is_never_another_problem(cli):
    line = (
        "convfp16 -n 12 -c 32 -H 14 -W 14 -k 32 -y 3 -x 3 --in_layout NHWC -m conv -g 16 -F 4 -t 1"
    )
    (wanted,) = problems(read(cli, line))
    cuts = [f"{LOGGED}{line[:i]}\n{line[i:]}\n" for i in range(1, len(line))]
    assert problems(read(cli, "".join(cuts), status=2)) == [wanted]
    at_blanks = [cut for cut in cuts[12:] if "\n " in cut]
    assert problems(read(cli, "".join(at_blanks))) == [wanted]
    assert "cut short" in read(cli, LOGGED + line[:20], status=2).stderr


def test_other_programs_lines_are_passed_over(cli):
    others = [
        "python train.py --model conv --epochs 10 --batch 32 --workers 4",
        "python bench.py softmax --size 3",
        "srun -N 1 -n 8 -c 4 python train.py",
        "ls -l results",
        "head -n 5",
        "convert -resize 50 a.png",
        "-bash: nvcc: command not found",
        "- a bullet",
        "--------",
    ]
    assert problems(read(cli, "".join(f"{A}\n{other}\n" for other in others))) == [A]


@pytest.mark.parametrize(
    "line",
    ["cnov -n 5", "conv2d -n 5 -F 1", "gem -m 8", "srun conv -n 1 --typo 2", "conv --typo 1"],
)
def test_a_mistyped_command_is_reported(cli, line):
    assert "list:1: " in read(cli, f"{line}\n{A}", status=2).stderr


def test_too_many_commands_are_refused_before_any_is_parsed(cli):
    content = "".join(f"conv -n {i}\n" for i in range(1_000_001))
    result = read(cli, content, status=2)
    assert "list:1000001: a list may have at most 1000000 distinct commands" in result.stderr
