"""The choice of the draw that imputes the next data set, and the number of data sets, against exact chains."""

import numpy as np
import pytest
from scipy import stats

from bayesglm.imputation.overrelaxation import Overrelaxation
from bayesglm.imputation.stopping import MOST_ERROR, Tally, planned_sets

DRAWS = 200


def augmented(share, parameters, rounds, rng, overrelaxation=None):
    """Data augmentation for a standard normal posterior, of whose variance the gaps cause this share."""
    point = rng.normal(size=parameters)
    for _ in range(rounds):
        mean = share * point + np.sqrt(share * (1 - share)) * rng.normal(size=parameters)
        draws = mean + np.sqrt(1 - share) * rng.normal(size=(DRAWS, parameters))
        point = draws[overrelaxation.choose(draws) if overrelaxation else 0]
        yield draws, point


@pytest.mark.parametrize("parameters", [1, 4])
def test_overrelaxation_keeps_a_skewed_posterior_and_alternates_within_it(parameters):
    rng = np.random.default_rng(0)
    chosen = []
    for _ in range(1500):
        overrelaxation, each = Overrelaxation(rng), rng.gamma(2, size=(2, 70, parameters))
        chosen.append([draws[overrelaxation.choose(draws), 0] for draws in each])
    first, second = np.transpose(chosen)
    assert stats.kstest(second, stats.gamma(2).cdf).pvalue > 0.001
    assert stats.spearmanr(first, second).statistic < -0.5


def test_an_overrelaxed_chain_has_the_posterior_of_the_observed_values():
    rng, rounds = np.random.default_rng(0), 4000
    points = np.array([point for _, point in augmented(0.5, 3, rounds, rng, Overrelaxation(rng))])
    assert np.abs(points.mean(axis=0)).max() < 4 / np.sqrt(rounds)
    assert np.abs(points.var(axis=0) - 1).max() < 4 * np.sqrt(2 / rounds)


@pytest.mark.parametrize("is_overrelaxed", [False, True])
def test_so_many_data_sets_as_are_needed_give_the_stated_error(is_overrelaxed):
    rng, repeats, share = np.random.default_rng(0), 150, 0.4

    def run(rounds):
        overrelaxation = Overrelaxation(rng)
        each = [draws for draws, _ in augmented(share, 1, rounds, rng, overrelaxation if is_overrelaxed else None)]
        return each, overrelaxation.correlations

    each, correlations = run(3000)
    tally = Tally.of(each)
    assert tally.shares == pytest.approx(share, abs=0.04)
    needed = tally.sets_needed(correlations)
    errors = [np.mean(run(needed)[0]) for _ in range(repeats)]
    assert np.std(errors) == pytest.approx(MOST_ERROR, rel=3 / np.sqrt(2 * repeats))


def test_a_first_data_set_far_from_the_rest_is_astray():
    each = [draws for draws, _ in augmented(0.3, 2, 30, np.random.default_rng(0))]
    assert not Tally.of(each).starts_astray()
    assert Tally.of([each[0] + 5, *each]).starts_astray()


def test_more_data_sets_are_planned_for_more_gaps():
    assert [planned_sets(share) for share in (0.01, 0.25, 0.9)] == [20, 38, 60]
