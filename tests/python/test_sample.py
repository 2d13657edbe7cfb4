"""warpsmith.sample and `warpsmith sample`."""

import numpy as np
import pytest

import warpsmith

PROBABILITIES = np.array([0.05, 0.3, 0.02, 0.2, 0.1, 0.15, 0.06, 0.12])
LOGITS = np.log(PROBABILITIES).astype("f4")
# The chi-squared distribution's 99.9th percentile, by degrees of freedom.
CHI_SQUARED_LIMITS = {3: 16.27, 4: 18.47, 7: 24.32}


def rows(count):
    return np.broadcast_to(LOGITS, (count, len(LOGITS)))


@pytest.mark.parametrize(
    ("settings", "kept", "varied"),
    [
        ({"temperature": 2}, range(8), "seed"),
        ({"top_p": 0.8}, [1, 3, 4, 5, 7], "position"),
        ({"top_k": 5, "top_p": 0.8}, [1, 3, 5, 7], "seed"),
    ],
)
def test_tokens_follow_the_filtered_distribution(settings, kept, varied):
    count, kept = 1000, list(kept)
    tokens, log_probabilities = warpsmith.sample(
        rows(count),
        **settings,
        **{"seed": 1, varied: np.arange(count)},
        return_log_probabilities=True,
    )
    weights = np.zeros(len(LOGITS))
    weights[kept] = PROBABILITIES[kept] ** (1 / settings.get("temperature", 1))
    expected = weights / weights.sum()
    seen = np.bincount(tokens, minlength=len(LOGITS))
    assert seen[kept].sum() == count
    statistic = ((seen - count * expected)[kept] ** 2 / (count * expected[kept])).sum()
    assert statistic < CHI_SQUARED_LIMITS[len(kept) - 1]
    np.testing.assert_allclose(log_probabilities, np.log(expected[tokens]), atol=1e-5)


def test_unfiltered_tokens_follow_the_distribution_across_groups():
    count, places = 500, [0, 7, 8, 256, 300, 1023, 1024, 1099]
    logits = np.full(1100, -np.inf, "f4")
    logits[places] = LOGITS
    tokens = warpsmith.sample(np.broadcast_to(logits, (count, 1100)), seed=np.arange(count))
    seen, expected = np.bincount(tokens, minlength=1100)[places], count * PROBABILITIES
    assert seen.sum() == count
    assert ((seen - expected) ** 2 / expected).sum() < CHI_SQUARED_LIMITS[7]


def test_a_draw_ignores_its_place_in_the_batch():
    random = np.random.default_rng(0)
    logits = random.normal(size=(12, 8)).astype("f4")
    arrays = {
        "temperature": random.choice([0, 0.7, 1.5], 12),
        "top_k": random.choice([0, 3], 12),
        "top_p": random.choice([0.6, 1], 12),
        "seed": random.integers(-(2**62), 2**62, 12),
        "position": np.arange(12),
    }
    tokens = warpsmith.sample(logits, **arrays)
    backwards = {name: array[::-1].copy() for name, array in arrays.items()}
    assert warpsmith.sample(logits[::-1].copy(), **backwards).tolist() == tokens[::-1].tolist()
    for row in range(12):
        own = {name: array[row].item() for name, array in arrays.items()}
        assert warpsmith.sample(logits[row], **own) == tokens[row]
    greedy = arrays["temperature"] == 0
    assert tokens[greedy].tolist() == logits[greedy].argmax(1).tolist()


def test_rows_get_seeds_of_their_own_by_default():
    assert len(set(warpsmith.sample(rows(40)))) > 1
    assert len(set(warpsmith.sample(rows(40), seed=2**64 - 1))) == 1


def test_logits_that_are_not_finite():
    logits = np.full((2, 2, 8), -np.inf, "f4")
    logits[0, 1] = np.nan
    logits[1, :, 2:4] = [[np.nan, -50], [np.inf, 50]]
    out = np.empty((2, 2), "i4")
    assert warpsmith.sample(logits, top_k=2, seed=0, out=out) is out
    assert out.tolist() == [[-1, -1], [3, 2]]
    assert warpsmith.sample(logits[:0], seed=0).shape == (0, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"temperature": float("nan")}, "temperature is nan"),
        ({"top_k": 1.5}, "top_k is 1.5; it must be a whole number"),
        ({"top_p": np.ones(3)}, r"top_p has shape \[3\]; it must have \[2\]"),
        ({"seed": 2**64}, "fits in 64 bits"),
        ({"position": 0.5}, "position is 0.5"),
        ({"order": "tgi"}, "one of vllm, sglang"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(warpsmith.BadInputError, match=message):
        warpsmith.sample(rows(2), **settings)


def test_the_command_draws_what_python_does(cli):
    np.save("x.npy", rows(20))
    np.save("p.npy", np.linspace(0, 1, 20))
    cli("sample --input x.npy --top-ps p.npy --seed 5 --tokens t.npy --log-probabilities l.npy")
    tokens, log_probabilities = warpsmith.sample(
        rows(20), top_p=np.load("p.npy"), seed=np.arange(5, 25), return_log_probabilities=True
    )
    assert np.load("t.npy").tolist() == tokens.tolist()
    assert np.load("l.npy").tolist() == log_probabilities.tolist()
