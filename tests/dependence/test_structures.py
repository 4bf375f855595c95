import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import bayesglm as bg
from bayesglm.compute import limits
from bayesglm.linalg import root
from tests.dependence.dense import STANDARD, assert_normal, drawn, given, log_density, marginal
from tests.quadrature import assert_quantiles, quantiles_of

# A ring with a chord, a chain of three, and two islands.
PAIRS = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 0), (1, 4), (6, 7), (7, 8), (9, 9), (10, 10)]
AREAS = list("abcdefghijk")
ADJOINS = np.zeros((11, 11))
for a, b in PAIRS[:-2]:
    ADJOINS[a, b] = ADJOINS[b, a] = 1
MAP = pd.DataFrame([(AREAS[a], AREAS[b]) for a, b in PAIRS])


def bym2(share):
    blocks = [np.linalg.pinv(np.diag(own.sum(axis=1)) - own) for own in (ADJOINS[:6, :6], ADJOINS[6:9, 6:9])]
    mixed = [share * own / stats.gmean(np.diag(own)) + (1 - share) * np.eye(len(own)) for own in blocks]
    return linalg.block_diag(*mixed, np.eye(2))


def herd(size=30, seed=0):
    """With inbreeding, selfing and unknown parents. The relationships are by the tabular method."""
    rng, A = np.random.default_rng(seed), np.zeros((size + 1, size + 1))
    parents = [(0, 0) if j < 4 else tuple(rng.integers(0, j, 2)) for j in range(1, size + 1)]
    for j, (dam, sire) in enumerate(parents, start=1):
        A[j, :j] = A[:j, j] = (A[dam, :j] + A[sire, :j]) / 2
        A[j, j] = 1 + A[dam, sire] / 2
    frame = pd.DataFrame([(j, *own) for j, own in enumerate(parents, start=1)]).sample(frac=1, random_state=rng)
    return frame, A[1:, 1:]


def test_a_pedigree_gives_the_inverse_of_the_tabular_relationships():
    frame, A = herd(200)
    for own in (frame, frame.replace(0, np.nan)):
        pedigree = bg.Pedigree(own)
        np.testing.assert_allclose(pedigree.precision @ A, np.eye(200), atol=1e-10)
        np.testing.assert_allclose(list(pedigree.inbreeding.values()), np.diag(A) - 1, atol=1e-12)
    assert np.diag(A).max() > 1.3


def related(kind):
    """The structure, its labels, its covariance and any prior that fixes that."""
    if kind == "map":
        return bg.Neighbours(MAP), AREAS, bym2(0.7), {"share": bg.Fixed(0.7)}
    frame, A = herd(11)
    if kind == "pedigree":
        return bg.Pedigree(frame), list(range(1, 12)), A, {}
    return bg.Covariance(pd.DataFrame(3 * A, AREAS, AREAS).iloc[::-1]), AREAS, 3 * A, {}


@pytest.mark.parametrize("most_dense", [0, 600])
@pytest.mark.parametrize("kind", ["map", "pedigree", "covariance"])
def test_levels_with_and_without_rows_are_as_dense_algebra_has_them(kind, most_dense, monkeypatch):
    monkeypatch.setattr(root, "MOST_DENSE", most_dense)
    structure, labels, K, priors = related(kind)
    g, y = np.array([0, 0, 1, 3, 4, 6, 8, 8, 9]), np.random.default_rng(0).normal(size=9)
    options = {"prior_group": {"g": {"Intercept": bg.Fixed(1.2)} | priors}, "prior_aux": bg.Fixed(0.5)} | STANDARD
    data = {"y": y, "g": np.array(labels)[g]}
    fit = bg.Model("y ~ 1 + (1 | g)", data, structure={"g": structure}, **options).fit(seed=1)
    both = np.append(g, np.arange(11))
    kernel = 1.44 * K[both][:, both] + 1 + np.diag(0.25 * (np.arange(20) < 9))
    assert_normal(fit.predict_draws({"g": labels}), *given(kernel, y))
    assert fit.check().passed


@pytest.mark.parametrize("sampler", ["auto", "hmc"])
def test_a_map_has_the_posterior_of_quadrature(sampler):
    rng, g = np.random.default_rng(1), np.repeat(np.arange(11), 2)
    y = drawn(rng, bym2(0.8))[g] + 0.4 * rng.normal(size=22)
    options = {"prior_group": bg.Exponential(1), "prior_aux": bg.Fixed(0.4), "structure": {"g": bg.Neighbours(MAP)}}
    model = bg.Model("y ~ 1 + (1 | g)", {"y": y, "g": np.array(AREAS)[g]}, **options, **STANDARD)
    fit = model.fit(seed=1, sampler=sampler)
    shares, sds, noise = np.linspace(0, 1, 200), np.linspace(0.01, 5, 200), 1 + 0.16 * np.eye(22)
    grid = np.array([log_density(y, sds[:, None, None] ** 2 * bym2(own)[g][:, g] + noise) for own in shares]) - sds
    assert_quantiles(fit, "share_g", quantiles_of(shares, marginal(grid, 0)))
    assert_quantiles(fit, "sd_g[Intercept]", quantiles_of(sds, marginal(grid, 1)))
    spatial = fit.idata.posterior["spatial_g"].to_numpy()[..., 0]
    np.testing.assert_allclose(np.add.reduceat(spatial, [0, 6, 9, 10], axis=-1), 0, atol=1e-10)


def test_every_way_of_giving_a_map_is_the_same_map():
    matrix = pd.DataFrame(ADJOINS, AREAS, AREAS)
    ways = [
        pd.concat([MAP, MAP[[1, 0]].set_axis([0, 1], axis=1)]).iloc[::-1],
        {area: list(matrix.columns[matrix[area] > 0]) for area in AREAS[::-1]},
        matrix.iloc[::-1] > 0,
        matrix.reset_index(),
        matrix.reset_index(drop=True),
    ]
    for way in ways:
        found = bg.Neighbours(way)
        assert found.labels == tuple(AREAS)
        np.testing.assert_array_equal(found.values, np.argwhere(np.triu(ADJOINS)))


def test_variances_are_the_heritability_and_the_intraclass_correlation():
    (frame, A), rng = herd(60), np.random.default_rng(0)
    data = pd.DataFrame({"animal": np.arange(1, 61), "pen": np.arange(60) % 8})
    data["y"] = drawn(rng, A) + rng.normal(size=60)
    formula, structure = "y ~ 1 + (1 | animal) + (1 | pen)", {"animal": bg.Pedigree(frame)}
    for family, rows in {"gaussian": data, "bernoulli": data.assign(y=data.y > 0)}.items():
        fit = bg.Model(formula, rows, family=family, structure=structure).fit(seed=1)
        draws = fit.idata.posterior
        animal, pen = (draws[name].to_numpy()[..., 0] ** 2 for name in ("sd_animal", "sd_pen"))
        residual = draws["sigma"].to_numpy() ** 2 if family == "gaussian" else np.pi**2 / 3
        assert fit.variances().loc["animal", "share"] == pytest.approx(np.mean(animal / (animal + pen + residual)))


def test_variances_give_i_squared_and_the_share_under_a_log_link():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(12), "y": rng.normal(size=12), "s": 0.6})
    fit = bg.Model("y ~ 1 + (1 | g)", data, se="s").fit(seed=1)
    between = fit.idata.posterior["sd_g"].to_numpy() ** 2
    assert fit.variances().loc["g", "share"] == pytest.approx(np.mean(between / (between + 0.36)))
    fit = bg.Model("y ~ 1 + (1 | g)", data.assign(y=rng.poisson(5, 12)), family="poisson").fit(seed=1)
    residual = np.log1p(1 / fit.means_draws())
    assert fit.variances().loc["residual", "variance"] == pytest.approx(np.median(residual))


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        (bg.Neighbours, pd.DataFrame(np.triu(ADJOINS), AREAS, AREAS), "not symmetric.*'a' and 'b'"),
        (bg.Neighbours, pd.DataFrame(ADJOINS / 2, AREAS, AREAS), "only 0 and 1"),
        (bg.Neighbours, ADJOINS, "matched by their labels"),
        (bg.Neighbours, pd.DataFrame([("a", 1)]), "mixes text"),
        (bg.Neighbours, {"a": [], "b": []}, "no two areas"),
        (bg.Pedigree, pd.DataFrame([(1, 3, 0), (2, 1, 0), (3, 2, 0)]), "its own ancestor, by the line"),
        (bg.Pedigree, pd.DataFrame([(1, 1, 0)]), "1 is its own ancestor"),
        (bg.Pedigree, pd.DataFrame([(3, 1, 0), (3, 2, 0)]), "3 twice"),
        (bg.Covariance, pd.DataFrame(np.ones((2, 2)), ["a", "b"], ["a", "b"]), "not positive definite.*'b'"),
        (bg.Covariance, pd.DataFrame([[1, 0.5], [0, 1]]), "not symmetric"),
        (bg.Covariance, pd.DataFrame(np.eye(2), ["a", "b"], ["a", "c"]), "'b', 'c' is on one side only"),
    ],
)
def test_bad_structures_are_refused_by_name(kind, given, message):
    with pytest.raises(bg.InputError, match=message):
        kind(given)


def test_a_level_with_rows_must_be_in_the_structure():
    data, structure = {"y": [1.0, 2, 4], "g": ["a", "b", "z"]}, bg.Neighbours(MAP)
    with pytest.raises(bg.InputError, match="g has 'z', which its Neighbours lacks"):
        bg.Model("y ~ 1 + (1 | g)", data, structure={"g": structure})
    with pytest.raises(bg.InputError, match="names 'h', which is not a group"):
        bg.Model("y ~ 1 + (1 | g)", data, structure={"h": structure})


def test_a_structure_too_large_for_memory_is_refused(monkeypatch):
    for module in (limits, root):
        monkeypatch.setattr(module, "free_memory", lambda: 1000)
    with pytest.raises(bg.InputError, match="A Covariance of 600 levels would need"):
        bg.Covariance(pd.DataFrame(np.eye(600)))
    with pytest.raises(bg.InputError, match="would not fit in memory"):
        bg.Model("y ~ 1 + (1 | g)", {"y": [1.0, 2, 4], "g": list("abb")}, structure={"g": bg.Neighbours(MAP)})
