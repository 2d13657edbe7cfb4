"""No command loses a record or an input, and what is believed of two records is the truer."""

import json
import shutil
from pathlib import Path

import pytest

from conftest import ROOT

DATABASES = ROOT / "tests/cases/databases"
RELU = "activ -n 1 -c 2 -H 4 -W 4 -m 3 -F 1"
FIND_DB = next((DATABASES / "miopen_folder").iterdir())


def load(text):
    return [json.loads(line) for line in text.splitlines()]


def save(name, *records):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    lines = sorted(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    Path(name).write_text("".join(lines))


def with_entries(record, **changes):
    return record | {"solvers": [entry | changes for entry in record["solvers"]]}


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def fresh(cli):
    """A current record, in the user's database and in fresh.jsonl; old.jsonl has it stale."""
    Path("list").write_text(RELU + "\n")
    cli("tune list -o fresh.jsonl")
    (record,) = load(Path("fresh.jsonl").read_text())
    save("old.jsonl", with_entries(record, fingerprint="0"))
    save("rejected.jsonl", record | {"solvers": [], "rejected": [record["solvers"][0]["solver"]]})
    return record


def test_no_output_destroys_a_database_or_an_input(cli, fresh):
    save("team.jsonl", fresh | {"device": "Another"})
    shutil.copyfile(FIND_DB, "find-db")
    Path("link").symlink_to("list")
    Path("empty.jsonl").touch()
    before = contents()
    for line, message in [
        ("db export team.jsonl", "1 records that your database"),
        ("db export team.jsonl -o other.jsonl", "db merge team.jsonl -o other.jsonl"),
        ("db export -o find-db", "database of MIOpen's"),
        ("db merge empty.jsonl -o team.jsonl --force", "keeps those that it has"),
        ("db import find-db -o find-db", "input too"),
        ("db import find-db -o team.jsonl", "another format"),
        ("db diff old.jsonl fresh.jsonl --html fresh.jsonl", "input too"),
        ("db diff old.jsonl fresh.jsonl --markdown team.jsonl", "another format"),
        ("db diff old.jsonl fresh.jsonl --problems list --html list", "input too"),
        ("db diff old.jsonl fresh.jsonl --html a --markdown ./a", "both name"),
        ("tune list -o list", "input too"),
        ("tune list -o link", "input too"),
        ("tune list -o user-db", "is a folder"),
        ("tune list --shard 2/2 -o team.jsonl", "keeps those that it has"),
        ("selftest --quick -o team.jsonl", "another format"),
        ("topk --shape 4 -k 1 --values team.jsonl", "another format"),
    ]:
        assert message in cli(line, status=2).stderr, line
        assert contents() == before, line
    for line in ["db export team.jsonl", "db export -o team.jsonl --force"]:
        cli(line, status=2, WARPSMITH_DB_DIR="mistyped")
        assert contents() == before, line

    cli("db export old.jsonl")
    cli("db export -o team.jsonl")
    assert load(Path("old.jsonl").read_text()) == load(Path("team.jsonl").read_text()) == [fresh]


def test_an_output_that_cannot_be_written_is_found_before_the_work(cli, fresh):
    Path("blocked").touch()
    before = contents()
    for line, folder in [
        ("tune list --force -o fresh.jsonl", "blocked/db"),
        ("db merge fresh.jsonl", "blocked/db"),
        ("tune list -o blocked/out.jsonl", "new-db"),
        ("db diff old.jsonl fresh.jsonl --html blocked/page", "user-db"),
        ("selftest --quick -o blocked/report", "user-db"),
        ("topk --shape 4 -k 1 --indices blocked/i.npy", "user-db"),
    ]:
        result = cli(line, status=3, WARPSMITH_DB_DIR=folder)
        assert "blocked" in result.stderr, line
        assert not result.stdout, line
        assert contents() == before, line


@pytest.mark.parametrize("time_us", [0.001, 99])
def test_a_current_entry_beats_a_stale_one(cli, fresh, time_us):
    save("old.jsonl", with_entries(fresh, fingerprint="0", time_us=time_us))
    for line in ["old.jsonl fresh.jsonl -o -", "fresh.jsonl old.jsonl -o -"]:
        assert load(cli(f"db merge {line}").stdout) == [fresh]
    cli("db merge old.jsonl")
    assert load(cli("db export").stdout) == [fresh]
    shutil.copy("old.jsonl", "user-db/team.jsonl")
    assert load(cli("db export").stdout) == [fresh]


def test_a_stale_entry_of_the_users_hides_no_shipped_record(cli, fresh):
    def basis(shipped):
        result = cli("run --dry-run --json list", WARPSMITH_SYSTEM_DB_DIR=shipped)
        return result.objects()[0]["basis"]

    shutil.rmtree("user-db")
    cli("db merge old.jsonl")
    assert basis("absent") == "stale record, unverified"
    assert basis("fresh.jsonl") == "record"
    assert basis("rejected.jsonl") == "cost model"


def test_a_rejection_beats_all_but_a_current_entry(cli, fresh):
    rejection = load(Path("rejected.jsonl").read_text())
    for other, wanted in [("old.jsonl", rejection), ("fresh.jsonl", [fresh])]:
        assert load(cli(f"db merge {other} rejected.jsonl -o -").stdout) == wanted
        assert load(cli(f"db merge rejected.jsonl {other} -o -").stdout) == wanted
    # Another device cannot tell whether the entry is current.
    assert (
        load(cli("db merge rejected.jsonl fresh.jsonl -o - --device sim:a100").stdout) == rejection
    )
    shutil.rmtree("user-db")
    cli("db merge old.jsonl")
    cli("db merge rejected.jsonl")
    assert load(cli("db export").stdout) == rejection


def test_a_newer_format_is_kept_in_the_users_database(cli, fresh):
    save("newer.jsonl", fresh | {"format": 2})
    assert "merged 1 records" in cli("db merge newer.jsonl").stderr
    cli("db merge newer.jsonl")
    cli("tune list --force")
    assert load(cli("db export").stdout) == [fresh, fresh | {"format": 2}]


def test_refresh_keeps_a_record_that_it_cannot_renew(cli, fresh):
    save("unknown.jsonl", with_entries(fresh, solver="of_another_release"))
    before = contents()
    assert [row["outcome"] for row in cli("db refresh unknown.jsonl --json").objects()] == ["kept"]
    assert contents() == before


def test_a_folder_of_miopens_reads_as_its_file(cli):
    for command, status in [("check", 1), ("list", 0), ("import", 1)]:
        of_file = cli(f"db {command}", FIND_DB, status=status).stdout
        assert cli(f"db {command}", FIND_DB.parent, status=status).stdout == of_file
    assert "1 records, 1 malformed" in cli("db check", FIND_DB.parent, status=1).stdout
    assert "db import" in cli("db merge", FIND_DB.parent, status=2).stderr


def test_reports_are_utf8_with_no_control_characters(cli, fresh):
    hostile = "\x1b[2J\x07\x9b\x7f\n\r"
    save("a.jsonl", with_entries(fresh, solver=hostile), fresh | {"device": hostile})
    save("b.jsonl", fresh | {"problem": hostile}, with_entries(fresh, time_us=9))
    name = "\udcff\x1b.txt"
    Path(name).write_bytes(
        b"\xff\x1b]0;title\x07=\xc3\n" + FIND_DB.read_bytes().replace(b"Rest", b"\xff\x07")
    )
    Path(name + "2").write_bytes(b"conv -n \xff\x07\nconv -n 1 -F 1")
    results = [
        cli("db list a.jsonl b.jsonl", name),
        cli("db check a.jsonl b.jsonl", name, status=1),
        cli("db check --json a.jsonl b.jsonl", name, status=1),
        cli("db diff a.jsonl b.jsonl --html page --markdown note"),
        cli("db missing", name + "2", status=1),
        cli("conv -n", name, status=2),
    ]
    # Decoding is strict, here and in the fixture.
    texts = [result.stdout + result.stderr for result in results]
    for text in [*texts, Path("page").read_text(), Path("note").read_text()]:
        assert text.replace("\n", "").isprintable(), text


RELEASE = DATABASES / "0.1.0"
SILU = "activ -n 1 -c 2 -H 4 -W 4 -m silu -F 1"


def released_records():
    """As `tune` and `db export` of commit 2348202 wrote them, with today's names."""
    text = (RELEASE / "exported.jsonl").read_text()
    return load(text.replace(" -m 10 ", " -m silu ").replace(" -m 11 ", " -m gelu "))


def by_problem(records):
    return {record["problem"]: record for record in records}


@pytest.fixture(params=["folder", "file", "large file"])
def released(request, cli, monkeypatch):
    """The user's database holds what the first release stored."""
    monkeypatch.setenv("WARPSMITH_DEVICE", "sim:h100-4sm")
    if request.param == "folder":
        shutil.copytree(RELEASE / "folder", "user-db")
        return
    records = load((RELEASE / "exported.jsonl").read_text())
    # Past 64 KiB a file is searched by bisection, on its own spelling of the keys.
    copies = range(5 if request.param == "large file" else 0)
    others = [record | {"device": f"Card {i}"} for record in records for i in copies]
    save("user-db/exported.jsonl", *records, *others)


def exported(cli, line="db export"):
    return by_problem(r for r in load(cli(line).stdout) if r["device"].startswith("simulated"))


def test_a_database_of_the_first_release_loses_nothing(cli, released):
    wanted = by_problem(released_records())
    assert len(wanted) == 30
    assert exported(cli) == exported(cli, "db merge user-db -o -") == wanted
    cli("db merge user-db", WARPSMITH_DB_DIR="merged")
    assert exported(cli, "db merge merged -o -") == wanted

    tuned = "\n".join(problem for problem, record in wanted.items() if record["solvers"])
    assert "0 of 29 problems" in cli("db missing -", stdin=tuned).stderr
    assert {row["kind"] for row in cli("db check --json", status=1).objects()} == {"stale"}
    # Its 10 was SiLU, so it has no record of MIOpen's clamp.
    cli("db missing -", stdin=SILU.replace("silu", "10"), status=1)
    assert "record" in cli("run --dry-run --json -", stdin=SILU).objects()[0]["basis"]

    cli("tune - --force", stdin=SILU)
    after = exported(cli)
    assert after.keys() == wanted.keys()
    assert [problem for problem in wanted if after[problem] != wanted[problem]] == [
        SILU.replace("-F", "-A 1 -B 1 -G 1 -F")
    ]


def test_refresh_makes_the_first_releases_activations_current(cli, monkeypatch):
    monkeypatch.setenv("WARPSMITH_DEVICE", "sim:h100-4sm")
    lines = (RELEASE / "exported.jsonl").read_text().splitlines(keepends=True)
    Path("old.jsonl").write_text("".join(line for line in lines if '"problem":"activ' in line))
    cli("db refresh old.jsonl")
    assert "6 records; no faults" in cli("db check old.jsonl").stdout
    text = Path("old.jsonl").read_text()
    assert (text.count("-m silu"), text.count("-m gelu")) == (2, 2)
    assert text.splitlines() == sorted(text.splitlines())
