"""Each move of a shrinkage prior's scales leaves the posterior as it is (Geweke 2004).

Parameters from the prior, and data from those, make each chain an exact draw from its own posterior. However often it
then moves, the chains together must still follow the prior, which SciPy describes.
"""

import numpy as np
import pytest
from scipy import stats

import bayesglm as bg
from bayesglm.compute.blocks import joined
from bayesglm.samplers.gibbs.block import BlockMove
from bayesglm.samplers.gibbs.horseshoe import HorseshoeMoves
from bayesglm.samplers.gibbs.normal_model import NormalModel

CHAINS, MOVES = 3000, 15
INTERCEPT = stats.norm(0.5, 2)
LEAST_P = 1e-4  # About 100 distributions are compared.


def scales_of(prior, shrinkage, slopes):
    """The distributions of τ, and for the horseshoe those of c² and of each λ."""
    scale = shrinkage.global_prior.scale
    if isinstance(prior, bg.Ridge):
        return [stats.abs(stats.make_distribution(stats.t)(df=7)) * scale]
    half_cauchy = stats.make_distribution(stats.halfcauchy)()
    return [half_cauchy * scale, stats.make_distribution(stats.invgamma)(a=2) * 8, *[half_cauchy] * slopes]


def sds_of(scales):
    if scales.shape[1] == 1:
        return scales
    return ((scales[:, :1] * scales[:, 2:]) ** -2 + 1 / scales[:, 1:2]) ** -0.5


def ridge_moves(spec, A):
    """The block move, on θ that holds the scale alone, since sigma is known."""
    move = BlockMove(spec.density, joined(spec.likelihood.rows, ""), A, np.ones(len(A)), np.zeros((1, 1)))
    return lambda *arguments: move(*arguments)[::2]


def horseshoe_moves(spec, A):
    return HorseshoeMoves(A, spec.layout.shrinkage, spec.density.prior.loc)


@pytest.mark.parametrize(("prior", "kind"), [(bg.Ridge(), ridge_moves), (bg.Horseshoe(2), horseshoe_moves)])
@pytest.mark.parametrize(("rows", "slopes"), [(4, 6), (5, 4)], ids=["wide", "square"])
def test_the_chains_still_follow_the_prior(prior, kind, rows, slopes):
    rng = np.random.default_rng(1)
    X = 2 * rng.standard_normal((rows, slopes))
    priors = {"prior": prior, "prior_intercept": bg.Normal(INTERCEPT.mean(), INTERCEPT.std()), "prior_aux": bg.Fixed(1)}
    spec = bg.Model.from_arrays(X, rng.standard_normal(rows), **priors)._spec
    common, shrinkage = spec.layout.common, spec.layout.shrinkage
    A, distributions = np.column_stack([np.ones(rows), X]) @ common.to_beta, scales_of(prior, shrinkage, slopes)
    intercept = stats.norm(INTERCEPT.mean() / common.unit[0], INTERCEPT.std() / common.unit[0])
    scales = np.column_stack([own.sample(CHAINS, rng=rng) for own in distributions])
    x = np.column_stack([intercept.rvs(CHAINS, rng), sds_of(scales) * rng.standard_normal((CHAINS, slopes))])
    weights = rng.uniform(0.5, 4, (CHAINS, 1))
    response = x @ A.T + rng.standard_normal((CHAINS, rows)) / np.sqrt(weights)
    normal = NormalModel(response, weights, np.tile([1 / intercept.var(), *[0] * slopes], (CHAINS, 1)))

    moves, moved = kind(spec, A), np.log(scales)
    for _ in range(MOVES):
        x, moved = moves(x, moved, normal, rng)

    assert np.mean(np.abs(moved - np.log(scales)) > 0.01, axis=0).min() > 0.9  # or nothing would be tested
    standard = np.hstack([x[:, 1:] / sds_of(np.exp(moved)), np.sqrt(weights) * (response - x @ A.T)])
    shares = [own.cdf(np.exp(values)) for own, values in zip(distributions, moved.T, strict=True)]
    shares += [intercept.cdf(x[:, 0]), *stats.norm.cdf(standard).T]
    assert min(stats.kstest(own, "uniform").pvalue for own in shares) > LEAST_P
