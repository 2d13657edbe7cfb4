"""The benchmark of the cost model's picks."""

import pytest

from untuned import compare, draw, summary


def config(name, estimate_us, time_us, verdict):
    measured = {"estimate_us": estimate_us, "time_us": time_us, "verdict": verdict}
    return {"problem": "p", "solver": name, "config": "a=1", "device": "d", **measured}


def test_the_draw_ignores_how_the_lines_are_saved(tmp_path):
    lines = [f"conv -n {n}" for n in range(50)]
    (tmp_path / "a").write_text("\n".join(lines))
    (tmp_path / "b").write_text("\ufeff# note\r\n\r\n" + " \r\n".join(lines[::-1] + lines[:9]))
    drawn = draw([tmp_path / "a"])
    assert drawn == draw([tmp_path / "b"])
    assert sorted(drawn) == sorted(lines) != drawn


def test_the_pick_is_held_against_the_fastest_verified_config():
    others = [config("fast_but_wrong", 6, 1, "wrong"), config("best", 7, 10, "ok")]
    slower = compare([config("pick", 5, 40, "unchecked"), *others])
    assert (slower["pick"], slower["best"]) == ("pick:a=1", "best:a=1")
    wrong = compare(others)
    rows = [slower, compare(others[1:]), wrong]
    assert summary(rows) == (
        "2 problems: the untuned pick takes 2.000 times the best in geometric mean, "
        "2.000 over the worst 2, and 4.00 times at worst; 1 more failed."
    )


def test_the_worst_hundred_are_summed_up_apart():
    rows = [{"pick_us": str(time), "best_us": "1"} for time in [1, 4] * 100]
    assert "2.000 times the best in geometric mean, 4.000 over the worst 100," in summary(rows)


def test_a_sweep_with_no_times_is_refused():
    with pytest.raises(SystemExit, match="verified and timed for p"):
        compare([config("simulated", 5, None, "ok")])
