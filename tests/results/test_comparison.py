import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from tests.simulate import simulate

# Sorted by a binary response, so that the responses alone cannot show that rows have moved.
DATA = simulate("bernoulli", "logit", n=120)[0].sort_values("y", ignore_index=True)
MOVED = DATA.sample(frac=1, random_state=0).sort_values("y", kind="stable")


def fit(formula, rows, **options):
    return bg.Model(formula, rows, family="bernoulli", **options).fit(seed=1)


@pytest.mark.parametrize(
    "relabel",
    [lambda rows: rows, lambda rows: rows.reset_index(drop=True), lambda rows: rows.set_index(rows.y.to_numpy())],
    ids=["kept", "reset", "duplicated"],
)
def test_each_row_meets_itself(relabel):
    small, large = fit("y ~ x", relabel(DATA)), fit("y ~ x + g", relabel(MOVED))
    gaps = large.loo().pointwise.elpd.set_axis(MOVED.index) - small.loo().pointwise.elpd.set_axis(DATA.index)
    assert_allclose(bg.compare({"small": small, "large": large}).dse, [0, np.sqrt(len(gaps)) * gaps.std()])


def test_other_rows_are_refused_and_recoded_columns_are_not():
    base = {"base": fit("y ~ x + g", DATA)}
    others = {
        "x differs": fit("y ~ x", DATA.assign(x=np.random.default_rng(1).normal(size=120))),
        "g differs": fit("y ~ m + g", MOVED.reset_index(drop=True)),  # which g and y are too few to pair
        "different weights.*same weights=": fit("y ~ x", DATA, weights="w"),
    }
    for message, other in others.items():
        with pytest.raises(bg.InputError, match=message):
            bg.compare(base | {"other": other})
    recoded = fit("y ~ x + g", DATA.assign(x=10 * DATA.x + 3, g=DATA.g.str.upper()))
    assert bg.compare(base | {"recoded": recoded}).dse.max() < 0.1


def test_the_pareto_warning_names_its_model():
    data = simulate("gaussian", "identity", n=20)[0]
    data.loc[7, "x"] = 80
    fits = {name: bg.Model(formula, data).fit(seed=1) for name, formula in (("flat", "y ~ 1"), ("line", "y ~ x"))}
    with pytest.warns(bg.DataWarning, match="In the model 'line': Pareto k .* row 7") as caught:
        bg.compare(fits)
    assert len(caught) == 1


@pytest.fixture(scope="module")
def amounts():
    rng = np.random.default_rng(0)
    y = rng.poisson(6, 60) + 1.0
    return {"y": y, "spent": y * (rng.random(60) < 0.6), "a": rng.random(60) < 0.7, "b": rng.random(60) < 0.7}


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (("spent", "gaussian"), ("spent", "hurdle_gamma"), "units would pick the winner"),
        (("spent", "gaussian"), ("spent", "tweedie"), "units would pick the winner"),
        (("spent", "gaussian"), ("censored(spent, lower=0)", "gaussian"), "units would pick the winner"),
        (("y", "gamma"), ("y", "poisson"), "units would pick the winner"),
        (("Surv(y, a)", "weibull"), ("Surv(y, a)", "proportional_hazards"), "units would pick the winner"),
        (("Surv(y, a)", "weibull"), ("Surv(y, b)", "weibull"), "different censored responses"),
        (("Surv(y, a)", "weibull"), ("y", "weibull"), "different censored responses"),
    ],
)
@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")
def test_fits_of_unlike_things_are_refused(amounts, first, second, words):
    fits = {name: bg.Model(f"{name[0]} ~ 1", amounts, family=name[1]).fit(seed=1) for name in (first, second)}
    with pytest.raises(bg.InputError, match=words):
        bg.compare(fits)


@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")
def test_the_remedies_give_a_comparison_that_units_do_not_move(amounts):
    def gap(unit):
        data = {"spent": unit * amounts["spent"]}
        tobit, hurdle = (
            bg.Model("censored(spent, lower=0) ~ 1", data),
            bg.Model("spent ~ 1", data, family="hurdle_gamma"),
        )
        return bg.compare({"tobit": tobit.fit(seed=1), "hurdle": hurdle.fit(seed=1)}).loc["tobit", "elpd_diff"]

    assert gap(1) == pytest.approx(gap(1000), abs=0.3)
    rounded = "interval(I(y - 0.5), I(y + 0.5)) ~ 1"
    fits = {"counts": bg.Model("y ~ 1", amounts, family="poisson"), "normal": bg.Model(rounded, amounts)}
    assert bg.compare({name: model.fit(seed=1) for name, model in fits.items()})["elpd_diff"].min() > -4
