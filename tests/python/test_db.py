import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

LINE = "conv -n {} -c 2 -H 5 -W 5 -k 3 -y 3 -x 3 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -g 1 -F 1"
STEM = "conv -n 32 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -l 1 -j 1 -g 1 -F {}"
FORWARD = "3-224-224-7x7-64-112-112-32-3x3-2x2-1x1-0-NCHW-FP32-F"
WEIGHTS = "64-112-112-7x7-3-224-224-32-3x3-2x2-1x1-0-NCHW-FP32-W"
GEMM = "miopenConvolutionFwdAlgoGEMM"


def record(batch, time_us=1, solver="s", device="Card, 2 SMs"):
    entry = {"solver": solver, "config": "a=1", "time_us": time_us, "workspace_bytes": 0}
    entry |= {"verified": {"trials": ["indexing"], "error": 0}, "fingerprint": "f"}
    whole = {"device": device, "problem": LINE.format(batch), "format": 1, "solvers": [entry]}
    return json.dumps(whole, separators=(",", ":"))


def write(name, *lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def findings(result):
    return [(row["line"], row["kind"]) for row in result.objects()]


def section(result, title):
    return [row for row in result.objects() if row["section"] == title]


def test_check_finds_each_fault_of_a_find_db(cli):
    other = FORWARD.replace("-32-", "-{}-").format
    write(
        "f.txt",
        f"{FORWARD}=A:1,0,{GEMM};B:2,0,{GEMM}",
        f"{FORWARD}=A:1,0,{GEMM}",
        f"{other(1)}=A:1,0,{GEMM};A:2,0,{GEMM}",
        f"{other(2)}={GEMM}:A,1,0,x,<unused>;{GEMM}:B,1,0,x,<unused>",
        f"{other(3)}=A:fast,0,{GEMM}",
        f"{other(4)}=A:1,0",
        f"{WEIGHTS}=A:1,0,{GEMM}",
        f"{FORWARD.replace('112-112', '112-113')}=A:1,0,{GEMM}",
        f"{FORWARD}_g2=A:1,0,{GEMM}",
        other(5),
        f"{other(6)}=",
    )
    expected = [(line, "duplicate" if line < 5 else "malformed") for line in range(2, 12)]
    assert findings(cli("db check --json f.txt", status=1)) == expected
    assert f"f.txt:2: duplicate: {FORWARD}: line 1 has" in cli("db check f.txt", status=1).stdout


@pytest.mark.parametrize(
    ("key", "line"),
    [
        (FORWARD, STEM.format(1)),
        (WEIGHTS, STEM.format(4)),
        ("2x64x112x112x1x7x7x1x3x32x3x3x0x2x2x0x1x1x0x0x1xNCHWxFP32xB", STEM.format(2)),
        (
            # An old 3-D key: it says NCHW, and leaves out the depth's padding.
            "4-8-6-6-3x1x1-2-8-3-3-5-0x0-1x2x2-1x1x1-0-NCHW-BF16-F_g2",
            "convbfp16 -n 5 -c 4 --in_d 8 -H 6 -W 6 -k 2 --fil_d 3 -y 1 -x 1 --pad_d 1 -p 0 -q 0 "
            "--conv_stride_d 1 -u 2 -v 2 --dilation_d 1 -l 1 -j 1 --spatial_dim 3 -g 2 -F 1",
        ),
        (
            "8-4-4-1x1-2-4-4-1-0x0-1x1-1x1-0-NHWC-NCHW-NCHW-FP16-B",
            "convfp16 -n 1 -c 2 -H 4 -W 4 -k 8 -y 1 -x 1 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -g 1 -F 2 "
            "--out_layout NHWC",
        ),
    ],
)
def test_keys_and_lines_convert_both_ways(cli, key, line):
    Path("p.txt").write_text(f"{key}=Solver:1,<2>, 3\r\n", encoding="utf-16")
    assert cli("db import p.txt").stdout == line + "\n"
    assert cli("db missing - --db p.txt", stdin=line).stdout == ""
    cli("db missing - --db p.txt", stdin=f"{line} -n 99", status=1)


def test_a_transposed_line_has_the_plain_ones_keys(cli):
    write("g.fdb.txt", f"{FORWARD}=A:1,0,{GEMM}")
    line = "conv -m trans -n 32 -c 64 -H 112 -W 112 -k 3 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -Y 1 -X 1"
    missing = cli("db missing --json - g.fdb.txt", stdin=line, status=1).objects()
    assert [row["key"] for row in missing] == [WEIGHTS[:-1] + "B", WEIGHTS]


def test_miopens_own_databases(cli, miopen_data):
    oddities = {"gfx90a68.HIP.fdb.txt": ["note"] * 3, "gfx900_64.cd.pdb.txt": ["malformed"] * 11}
    files = sorted(miopen_data.glob("*db/*.txt"))
    assert len(files) == 6
    for file in files:
        kinds = oddities.get(file.name, [])
        status = int("malformed" in kinds)
        assert [kind for _, kind in findings(cli("db check --json", file, status=status))] == kinds
        listed = len(cli("db list --json", file).objects())
        assert listed == len(file.read_text().splitlines()) - kinds.count("malformed")
        imported = cli("db import", file, status=status).stdout
        assert len(imported.splitlines()) > 0.97 * listed
        cli("db missing - --db", file, stdin=imported)


def test_check_finds_each_fault_of_ours(cli):
    newer = record(3).replace('"format":1', '"format":9')
    write("d.jsonl", record(1), record(1), record(2)[:-9], newer, record(4).replace(" -g 1", ""))
    expected = [(2, "duplicate"), (3, "malformed"), (4, "note"), (5, "malformed")]
    assert findings(cli("db check --json d.jsonl", status=1)) == expected


def test_a_large_file_must_be_sorted_and_merge_sorts_it(cli):
    write("d.jsonl", *map(record, range(1, 400)))
    assert findings(cli("db check --json d.jsonl", status=1)) == [(10, "unsorted")]
    cli("db merge d.jsonl -o d.jsonl")
    assert "399 records" in cli("db check d.jsonl").stdout


def test_merge_keeps_the_faster_and_the_newer_format(cli):
    newer = record(3).replace('"format":1', '"format":9')
    write("a.jsonl", record(1, 5), record(2), newer)
    write("b.jsonl", record(1, 4))
    cli("db merge a.jsonl b.jsonl -o a.jsonl")
    assert Path("a.jsonl").read_text().splitlines() == [record(1, 4), record(2), newer]
    cli("db merge a.jsonl")
    assert cli("db export").stdout.splitlines() == [record(1, 4), record(2), newer]


def test_merge_writes_nothing_while_something_is_amiss(cli):
    write("shard-1-of-3.jsonl", record(1))
    write("shard-3-of-3.jsonl", record(3))
    write("torn.jsonl", record(4), record(5)[:40])
    write("out.jsonl", "before")
    shards = "db merge shard-1-of-3.jsonl shard-3-of-3.jsonl -o out.jsonl"
    assert "shard-2-of-3.jsonl is missing" in cli(shards, status=1).stderr
    assert "absent.jsonl" in cli("db merge absent.jsonl -o out.jsonl", status=2).stderr
    assert "torn.jsonl:2" in cli("db merge torn.jsonl -o out.jsonl", status=1).stderr
    assert Path("out.jsonl").read_text() == "before\n"
    cli(f"{shards} --force")
    assert Path("out.jsonl").read_text().splitlines() == [record(1), record(3)]


def test_output_goes_through_links_and_pipes(cli):
    write("a.jsonl", record(1))
    write("real.jsonl", "before")
    Path("link.jsonl").symlink_to("real.jsonl")
    cli("db merge a.jsonl -o link.jsonl")
    assert Path("real.jsonl").read_text() == record(1) + "\n"
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    cli("db merge a.jsonl -o pipe")
    assert os.read(reader, 4096).decode() == record(1) + "\n"
    os.close(reader)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        assert not {"src", "href"} & dict(attrs).keys()
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_diff_of_records(cli):
    hostile = "<script>|`&"
    write("a.jsonl", record(1, 8), record(2, 1), record(3))
    write("b.jsonl", record(1, 1, hostile), record(2, 2), record(4), record(5))
    result = cli("db diff a.jsonl b.jsonl --json --html page --markdown note")
    (counts,) = section(result, "Records")
    assert (counts["lost"], counts["gained"], counts["winners changed"]) == (1, 2, 1)
    assert section(result, "Recorded times")[0]["mean gain"] == 2
    (worst,) = section(result, "Recorded times: worst regressions")
    assert (worst["problem"], worst["gain"]) == (LINE.format(2), 0.5)
    page = Page(Path("page").read_text())
    assert page.tags.count("circle") == 2
    assert "script" not in page.tags
    assert hostile in page.text
    assert r"\<script\>\|\`\&" in Path("note").read_text()
    assert "The first 1 of 2." in cli("db diff a.jsonl b.jsonl --limit 1").stdout


def test_diff_across_miopens_grammars(cli):
    write("old", f"{FORWARD}={GEMM}:A,2,0,x,y")
    write("new", f"{FORWARD}=A:2,0,{GEMM};B:0.5,0,{GEMM}")
    (gain,) = section(cli("db diff old new --json"), "Recorded times: best gains")
    assert (gain["gain"], gain["in A"], gain["in B"], gain["B (us)"]) == (4, "A", "B", 500)
    write("ours", record(1))
    assert "db import" in cli("db diff old ours", status=2).stderr


def test_the_life_of_a_record(cli, sabotage):
    def run(line, **options):
        return cli(line, WARPSMITH_CACHE_DIR=str(sabotage.cache), **options)

    def make_stale():
        (file,) = Path("user-db").rglob("*.jsonl")
        file.write_text(re.sub(r'"fingerprint":"\w+"', '"fingerprint":"0"', file.read_text()))

    write("list", LINE.format(1))
    write("empty.jsonl")
    assert run("db missing list", status=1).stdout == f"{LINE.format(1)}  # list:1\n"
    run("tune list --top 1 --solver portable_igemm")
    run("db missing list")
    run("db check")
    run("db export tuned.jsonl")

    make_stale()
    assert findings(run("db check --json", status=1)) == [(1, "stale")]
    assert [row["outcome"] for row in run("db refresh --json").objects()] == ["ok"]
    assert run("db export").stdout == Path("tuned.jsonl").read_text()

    compare = "db diff empty.jsonl tuned.jsonl --problems list --find-modes fast"
    report = run(compare).stdout
    assert re.search(r"fp32 +forward +fast +1 ", report)
    assert "every choice verified" in report
    assert "GPU time" not in report

    # With its kernels spoiled, each command must say so.
    sabotage()
    assert "B" in [
        row["database"]
        for row in section(run(f"{compare} --json", status=1), "Wrong results and failures")
    ]
    assert "WRONG" in run("run list", status=1).stdout
    failed = run(LINE.format(1), status=1)
    assert re.search(r"^Forward Convolution FAILED: \S+ > 1$", failed.stdout, re.M)
    assert LINE.format(1) in failed.stderr
    make_stale()
    run("db refresh", status=1)
    run("db missing list", status=1)
