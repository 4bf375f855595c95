"""With about as many numeric columns as rows, the default predicts new rows no worse than the mean does."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import bayesglm as bg


def wide(rows, columns, effect, seed=1):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return data.assign(y=effect * (data.x0 - data.x1) + rng.normal(size=rows))


@pytest.mark.parametrize("effect", [0, 0.5])
@pytest.mark.parametrize(
    ("family", "columns"), [("gaussian", 28), ("gaussian", 48), ("gaussian", 90), ("bernoulli", 45)]
)
def test_new_rows_are_predicted_no_worse_than_by_the_mean(family, columns, effect):
    data = wide(2050, columns, effect)
    if family == "bernoulli":
        data["y"] = 1 * (data.y > 0)
    train, test = data[:50], data[50:]
    predicted = bg.Model("y ~ .", train, family=family).fit(seed=1).predict(test)["mean"]
    assert np.mean((predicted - test.y) ** 2) < 1.05 * np.mean((train.y.mean() - test.y) ** 2)


def test_the_printed_model_says_so_and_a_saved_fit_remembers(tmp_path):
    model = bg.Model("y ~ .", wide(30, 20, 1))
    assert "Ridge()  (default" in str(model)
    assert "(default" not in str(bg.Model("y ~ .", wide(30, 20, 1), prior=bg.Ridge())).partition("Ridge()")[2][:12]
    model.fit(seed=1).save(tmp_path / "fit.nc")
    assert bg.load(tmp_path / "fit.nc")._description.layout.shrinkage.by_default


def test_the_classical_fit_is_still_least_squares():
    data = wide(30, 20, 1)
    expected = sm.OLS(data.y, sm.add_constant(data.drop(columns="y"))).fit().params
    np.testing.assert_allclose(bg.Model("y ~ .", data).mle().coef, expected)


def test_a_factors_levels_and_a_prior_of_ones_own_are_left_alone():
    data = wide(40, 20, 1).assign(unit=[f"u{j % 10}" for j in range(40)])
    priors = bg.Model("y ~ .", data, prior={"x3": bg.Normal(0, 5)}).priors
    shrunk = {label for label, prior in priors.items() if isinstance(prior, bg.Ridge)}
    assert shrunk == {f"x{j}" for j in range(20)} - {"x3"}


def test_data_with_rows_to_spare_are_not_shrunk():
    assert "scale[global]" not in bg.Model("y ~ .", wide(50, 20, 1)).priors


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_over_a_hundred_columns_are_reported_without_pandas_complaints(tmp_path):
    data = wide(40, 105, 1).set_axis(np.arange(40) // 2)
    bg.Model("y ~ .", data).fit(seed=1).report(tmp_path / "fit.html")
    assert "Ridge()" in (tmp_path / "fit.html").read_text()
