"""The cost models against the sweeps that they were fitted to, and the fitter itself."""

import numpy as np
import pytest

import fit


@pytest.fixture(scope="module")
def timings():
    return fit.read_sweeps(fit.SWEEPS)


@pytest.fixture
def models_of():
    made = []
    yield lambda timings: made.append(fit.Models(timings)) or made[-1]
    for models in made:
        models.close()


def test_the_picks_are_near_the_fastest_configs(timings, models_of):
    models = models_of(timings)
    assert len(models.timings) >= 0.9 * len(timings), "the sweeps are out of date"
    regrets = models.regrets(models.corrected_estimates())
    assert np.exp(np.log(regrets).mean()) <= 1.03, fit.summary(regrets)
    assert np.quantile(regrets, 0.997) <= 1.4, fit.summary(regrets)
    assert regrets.mean() < models.regrets(models.estimates(models.values)).mean()


def test_the_fitter_brings_back_a_constant_that_is_far_off(timings, models_of):
    models = models_of([timing for timing in timings if timing.solver == "mma_igemm"][::20])
    right = models.estimates(models.values)
    index = next(i for i, each in enumerate(models.constants) if "mma/engine" in each.file)
    models.values[index] += np.log(3)
    values, fitter = models.values, fit.Fitter(models)
    before = np.abs(models.estimates(values) - right).mean()
    for _ in range(4):
        values = fitter.step(values, models.estimates(values))
    assert np.abs(models.estimates(values) - right).mean() < before / 3


def test_each_constant_can_be_rewritten_where_it_stands(models_of, monkeypatch, tmp_path):
    constants = models_of([]).constants
    assert len({(each.file, each.line) for each in constants}) == len(constants)
    for file in {each.file for each in constants}:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text((fit.ROOT / file).read_text())
    monkeypatch.setattr(fit, "ROOT", tmp_path)
    fit.rewrite(constants, np.full(len(constants), 76500.0))
    for each in constants:
        assert "{76500}" in (tmp_path / each.file).read_text().split("\n")[each.line - 1]
