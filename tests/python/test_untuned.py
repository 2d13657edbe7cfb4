"""The benchmark of the cost models' picks."""

from fit import Timing
from untuned import compare, table


def test_the_first_config_is_held_against_the_fastest():
    timings = [Timing("p", "pick:a=1", 40), Timing("p", "best:a=2", 10), Timing("q", "only", 3)]
    rows = compare(timings)
    assert [(row["pick"], row["best"]) for row in rows] == [
        ("pick:a=1", "best:a=2"),
        ("only", "only"),
    ]
    assert table(rows).endswith("| 2 | 3 | 2.00 | 4.00 | 4.00 |")


def test_no_rows_give_no_figures():
    assert table([]) == "No problem has been timed."
