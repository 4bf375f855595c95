"""The classifiers against scikit-learn, SciPy, PyMC and refits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats
from sklearn import discriminant_analysis, naive_bayes

import bayesglm as bg
from bayesglm.generative.component import Labelled
from bayesglm.generative.multivariate import Multivariate
from bayesglm.generative.normal import Normal
from bayesglm.posterior.pymc_density import uncompiled

KINDS = [bg.NaiveBayes, bg.LDA, bg.QDA]
CLASSES = ["ant", "bee", "cow"]


def simulate(n, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    a, noise = rng.normal(y, 1 + 0.3 * y), rng.normal(size=n)
    columns = {"a": 1e3 * a + 5e4, "b": 0.5 * a + noise + (y == 1), "k": rng.poisson(1 + y), "s": rng.lognormal(y / 2)}
    columns |= {"g": np.array(list("pqr"))[rng.binomial(2, 0.3 + 0.2 * y)], "flag": rng.random(n) < 0.2 + 0.3 * y}
    return pd.DataFrame(columns | {"y": np.array(CLASSES)[y], "w": rng.integers(1, 4, n)})


def model_of(kind, data, **options):
    if kind is bg.NaiveBayes:
        return kind("y ~ a + b + k + g + flag + s", data, counts=["k"], kernel=["s"], **options)
    return kind("y ~ a + b + k", data, **options)


@pytest.mark.parametrize(
    ("kind", "peer"),
    [
        (bg.NaiveBayes, naive_bayes.GaussianNB(var_smoothing=0)),
        (bg.LDA, discriminant_analysis.LinearDiscriminantAnalysis()),
        (bg.QDA, discriminant_analysis.QuadraticDiscriminantAnalysis()),
    ],
)
def test_with_plenty_of_data_probabilities_are_scikit_learn_s(kind, peer):
    data, new = simulate(50_000), simulate(200, seed=1)
    fit, peer = kind("y ~ a + b", data).fit(seed=1), peer.fit(data[["a", "b"]], data.y)
    assert_allclose(fit.predict_proba(new), peer.predict_proba(new[["a", "b"]]), atol=1e-3)
    assert (fit.predict_class(new) == peer.predict(new[["a", "b"]])).all()


def test_labels_counts_and_kernels_have_their_textbook_densities():
    data, shares = simulate(400), {"ant": 0.2, "bee": 0.3, "cow": 0.5}

    def probabilities(formula, **options):
        return bg.NaiveBayes(formula, data, proportions=shares, **options).fit(seed=1).predict_proba()

    def from_densities(density):
        joint = np.column_stack([shares[label] * density(rows) for label, rows in data.groupby("y")])
        return joint / joint.sum(axis=1, keepdims=True)

    def poisson(rows):
        return stats.nbinom.pmf(data.k, 1 + rows.k.sum(), 1 - 1 / (1 + len(rows) + 1 / data.k.mean()))

    def kernel(rows):
        iqr = stats.iqr(rows.s, interpolation="inverted_cdf")
        smooth = stats.gaussian_kde(rows.s, 0.9 * min(1, iqr / 1.34 / rows.s.std()) * len(rows) ** -0.2)(data.s)
        return (len(rows) * smooth + stats.t.pdf(data.s, 3, data.s.mean(), data.s.std())) / (len(rows) + 1)

    codes = np.column_stack([pd.factorize(data.g)[0], data.flag])
    peer = naive_bayes.CategoricalNB(class_prior=list(shares.values())).fit(codes, data.y)
    assert_allclose(probabilities("y ~ g + flag"), peer.predict_proba(codes))
    assert_allclose(probabilities("y ~ k", counts="k"), from_densities(poisson))
    assert_allclose(probabilities("y ~ s", kernel="s"), from_densities(kernel))


@pytest.mark.parametrize("kind", KINDS)
def test_the_predictive_density_is_the_likelihood_averaged_over_draws(kind):
    data = simulate(40)
    classifier = model_of(kind, data)._classifier
    for _, posterior, rows in classifier.with_data(classifier.features.labelled(data.astype({"g": "category"})[:5])):
        densities = np.exp(posterior.log_likelihood(posterior.draw(40_000, np.random.default_rng(0)))(rows.x))
        gaps = np.abs(densities.mean(axis=0) - np.exp(posterior.log_predictive(rows.x)))
        assert (gaps <= 4.5 * densities.std(axis=0) / 200).all()


@pytest.mark.parametrize("kind", KINDS)
def test_loo_equals_refits_under_the_same_priors(kind):
    model = model_of(kind, simulate(40), weights="w")
    classifier, expected = model._classifier, []
    features, data = classifier.features, classifier.features.labelled(model._frame)
    for row in range(40):
        rest = Labelled(data.x, data.y, data.weights - (np.arange(40) == row), 3)
        refit = replace(classifier, posteriors=[p.updated(features.of(rest, p.names)) for p in classifier.priors])
        expected.append(refit.log_probabilities(data.x[[row]])[0, data.y[row]])
    loo = model.fit(seed=1).loo()
    assert_allclose(loo.pointwise["elpd"], expected)
    assert_allclose(loo.elpd, data.weights @ expected)


@pytest.mark.parametrize(("formula", "family"), [("y ~ a + b", "categorical"), ("flag ~ a + b", "bernoulli")])
def test_compare_ranks_them_beside_a_regression(formula, family):
    data = simulate(2000)
    fits = {"lda": bg.LDA(formula, data).fit(seed=1), "glm": bg.Model(formula, data, family=family).fit(seed=1)}
    table = bg.compare(fits | {"null": bg.Model(formula[:-5] + "1", data, family=family).fit(seed=1)})
    assert table.index[-1] == "null"
    assert abs(table.elpd_diff.iloc[1]) < 0.1 * abs(table.elpd_diff["null"])


def test_pymc_takes_the_draws():
    data = simulate(60)
    model = bg.QDA("y ~ b + k", data)
    idata, options = model.fit(seed=1, draws=5).idata, {"compile_kwargs": {"mode": uncompiled()}, "progressbar": False}
    found = pm.compute_log_likelihood(idata, model=model.to_pymc(), **options).log_likelihood["x_1"][0, 0]
    draw = idata.posterior.to_dataset().isel(chain=0, draw=0).sel(category="bee")
    assert_allclose(
        found, stats.multivariate_normal.logpdf(data.loc[data.y == "bee", ["b", "k"]], draw.mu, draw["cov"])
    )


def failed(fit):
    table = fit.check().table
    return set(table.index[table.status == "failed"])


@pytest.mark.parametrize("kind", KINDS)
def test_the_check_passes_and_sees_planted_faults(kind, monkeypatch):
    data = simulate(100)
    assert not failed(model_of(kind, data, weights="w", proportions=dict.fromkeys(CLASSES, 1 / 3)).fit(seed=1))
    fit = model_of(kind, data).fit(seed=1)
    assert not failed(fit)
    mu = fit.idata.posterior["mu"]
    mu += 0.2 * mu.std(["chain", "draw"])
    assert failed(fit) == {"draws"}
    component = Normal if kind is bg.NaiveBayes else Multivariate
    right = component.updated
    monkeypatch.setattr(component, "updated", lambda *given: replace(p := right(*given), scatter=1.01 * p.scatter))
    assert failed(model_of(kind, data).fit(seed=1)) == {"density", "estimates"}


@pytest.mark.parametrize("kind", KINDS)
def test_weights_are_copies_and_units_do_not_matter(kind):
    data = simulate(60)
    expected = model_of(kind, data.loc[data.index.repeat(data.w)]).fit(seed=1).predict_proba(data)
    assert_allclose(model_of(kind, data, weights="w").fit(seed=1).predict_proba(), expected)
    moved = data.assign(a=1e-9 * data.a, b=1e6 - data.b, s=50 * data.s)
    fit = model_of(kind, moved, weights="w").fit(seed=1)
    assert_allclose(fit.predict_proba(), expected, atol=1e-8)
    assert not failed(fit)


@pytest.mark.parametrize("kind", KINDS)
def test_new_rows_follow_the_predictive_distribution(kind):
    """If so, each class's probability given the features has the class's share as its mean."""
    data = simulate(25)
    fit = model_of(kind, data).fit(seed=1)
    new = fit.sample(40_000, seed=2)
    assert_frame_equal(new, fit.sample(40_000, seed=2))
    residuals = pd.get_dummies(new.y).to_numpy() - fit.predict_proba(new).to_numpy()
    for weight in (1, stats.zscore(stats.rankdata(new.a))[:, None] ** 2):
        assert np.abs(stats.ttest_1samp(residuals * weight, 0).statistic).max() < 4.5
    assert stats.chisquare(new.y.value_counts()[CLASSES], 40_000 * (data.y.value_counts()[CLASSES] + 1) / 28)[1] > 1e-4


def test_intervals_are_quantiles_of_each_draw_s_probability():
    data = simulate(80)
    fit = bg.QDA("y ~ b + k", data).fit(seed=1, draws=50)
    draws = fit.idata.posterior.to_dataset().stack(s=["chain", "draw"]).transpose("s", ...)
    joint = [
        [
            stats.multivariate_normal.logpdf(data[["b", "k"]][:4], m, c) + np.log(p)
            for m, c, p in zip(*draw, strict=True)
        ]
        for draw in zip(draws.mu.values, draws["cov"].values, draws.proportion.values, strict=True)
    ]
    table = fit.predict_proba(data[:4], prob=0.8)
    expected = np.quantile(special.softmax(joint, axis=1), [0.1, 0.9], axis=0).T.reshape(-1, 2)
    assert_allclose(table[["lower", "upper"]], expected)
    assert_allclose(table["probability"].unstack(), fit.predict_proba(data[:4]))


def test_lda_s_axes_and_coefficients_are_scikit_learn_s():
    data = simulate(50_000)
    fit = bg.LDA("y ~ a + b + k", data).fit(seed=1)
    peer = discriminant_analysis.LinearDiscriminantAnalysis().fit(X := data[["a", "b", "k"]], data.y)
    assert_allclose(fit.transform().abs(), np.abs(peer.transform(X)), atol=5e-3)
    table, theirs = fit.softmax_coefficients(reference="bee"), np.column_stack([peer.intercept_, peer.coef_])
    assert (np.abs(table["mean"] - (theirs[[0, 2]] - theirs[1]).T.ravel()) < 4.5 * table.mcse).all()
    axes = fit.plot_discriminants().axes[0]
    assert f"{peer.explained_variance_ratio_[0]:.0%}" in axes.get_xlabel()
    assert bg.LDA("flag ~ a", data).fit(seed=1).plot_discriminants().axes[0].get_ylabel() == "Rows"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")
def test_awkward_data_gives_finite_results(kind):
    rng, data = np.random.default_rng(0), simulate(30)
    wide = pd.DataFrame(rng.normal(size=(30, 45)) + (data.y == "bee").to_numpy()[:, None]).add_prefix("x")
    frames = [
        data[["y", "a", "b"]].assign(one=7.0, step=1.0 * (data.y == "ant"), twice=2 * data.b),
        data[["y", "a", "b"]].assign(y=["lone", *data.y[1:]]),
        data[["y", "a", "b"]].groupby("y").head(1),
        wide.assign(y=data.y),
    ]
    for frame in frames:
        fit = kind("y ~ .", frame).fit(seed=1, draws=200)
        far = frame.drop(columns="y") * 1e6
        for result in (
            fit.predict_proba(far, prob=0.9),
            fit.summary(),
            fit.sample(5, seed=1).iloc[:, 1:],
            fit.loo().elpd,
        ):
            assert np.isfinite(result).all(axis=None)
        assert not failed(fit)
    assert ((fit.predict_class(wide + 0.5 * rng.normal(size=wide.shape)) == "bee") == (data.y == "bee")).all()


@pytest.mark.parametrize("kind", [bg.LDA, bg.QDA])
def test_a_feature_that_is_a_sum_of_others_changes_no_probability(kind, tmp_path):
    data = simulate(80).eval("c = 3 + a - 2 * b")
    with pytest.warns(bg.DataWarning, match="'c' is a combination.*left out"):
        kind("y ~ a + b + c", data).fit(seed=1).save(tmp_path / "fit.nc")
    fit = bg.load(tmp_path / "fit.nc")
    assert_allclose(fit.predict_proba(), kind("y ~ a + b", data).fit(seed=1).predict_proba())
    new = fit.sample(5, seed=1)
    assert_allclose(new.c, 3 + new.a - 2 * new.b)


def test_warnings_name_their_causes():
    data = simulate(50)
    with pytest.warns(bg.DataWarning, match="'one' is constant"):
        bg.NaiveBayes("y ~ a + one", data.assign(one=1))
    with pytest.warns(bg.DataWarning, match="'c' is a combination"):
        bg.QDA("y ~ a + b + c", data.assign(c=data.a - data.b))
    with pytest.warns(bg.DataWarning, match="Dropped 1 of 50"):
        fit = bg.LDA("y ~ a", gappy := data.assign(a=data.a.shift())).fit(seed=1)
    assert fit.predict_proba(gappy).isna().sum().tolist() == [1, 1, 1]
    fit = model_of(bg.NaiveBayes, data).fit(seed=1)
    assert "s (no posterior draws)" in repr(fit)
    with pytest.warns(bg.DataWarning, match="'s' has no draws"):
        fit.predict_proba(prob=0.9)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a:b", {}, "cannot use a:b"),
        ("y ~ a + (1 | g)", {}, "no group term"),
        ("y ~ 1", {}, "needs a feature"),
        ("y ~ aa", {}, "Did you mean 'a'"),
        ("b ~ a", {}, "looks like a measurement"),
        ("y ~ a + b", {"counts": "b"}, "counts must be whole numbers"),
        ("y ~ a + g", {"kernel": "g"}, "not a numeric term"),
        ("y ~ k", {"kernel": "k", "counts": "k"}, "Choose one"),
        ("y ~ a", {"proportions": {"ant": 1}}, "a share for each class"),
        ("y ~ a", {"proportions": dict.fromkeys(CLASSES, 0.5)}, "sum to 1"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(bg.InputError, match=message):
        bg.NaiveBayes(formula, simulate(50), **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_fit_comes_back_whole(kind, tmp_path):
    data, path = simulate(50), tmp_path / "fit.nc"
    fit = model_of(kind, data, weights="w").fit(seed=1)
    fit.save(path)
    loaded = bg.load(path)
    assert (type(loaded), repr(loaded), loaded.loo().elpd) == (type(fit), repr(fit), fit.loo().elpd)
    assert_frame_equal(loaded.sample(9, seed=1), fit.sample(9, seed=1), check_exact=True)
    if kind is bg.NaiveBayes:
        with pytest.raises(bg.InputError, match="made of the rows"):
            fit.save(path, data=False)
    else:
        fit.save(path, data=False)
    assert_frame_equal(bg.load(path).predict_proba(data), fit.predict_proba(), check_exact=True)
