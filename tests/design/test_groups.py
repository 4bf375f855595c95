import numpy as np
import pandas as pd
import pytest

import bayesglm as bg

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"y": RNG.normal(size=60), "x": RNG.normal(size=60), "g": np.arange(60) % 4}).assign(
    h=RNG.choice(["p", "q", "r"], 60)
)


@pytest.mark.parametrize(
    ("right", "terms", "parameters"),
    [
        ("(1 | g)", ["Intercept"], ["sd_g[Intercept]"]),
        ("(x|g) + x - 1", ["x"], ["sd_g[Intercept]", "sd_g[x]", "cor_g"]),
        ("0 + x + (1 + x || g)", ["x"], ["sd_g[Intercept]", "sd_g[x]"]),
        ("(1 | g) + x + (0 + x | g)", ["Intercept", "x"], ["sd_g[Intercept]", "sd_g[x]"]),
        ("1 + (-1 + x | g)", ["Intercept"], ["sd_g[x]"]),
        ("1 + (1 | g/h)", ["Intercept"], ["sd_g[Intercept]", "sd_g:h[Intercept]"]),
        (". + (1 | g:h)", ["Intercept", "x"], ["sd_g:h[Intercept]"]),
        ("1 + (0 + h | g)", ["Intercept"], ["sd_g[h[p]]", "sd_g[h[q]]", "sd_g[h[r]]", "cor_g"]),
        ("I((x > 0) | (x < -1)) + (1 | `g`)", ["Intercept", "I((x > 0) | (x < -1))"], ["sd_g[Intercept]"]),
    ],
)
def test_lme4_s_meanings(right, terms, parameters):
    assert list(bg.Model(f"y ~ {right}", DATA).priors) == [*terms, "sigma", *parameters]


@pytest.mark.parametrize(
    ("right", "options", "message"),
    [
        ("x | g", {}, "alone in brackets"),
        ("x:(1 | g)", {}, "alone in brackets"),
        ("x - (1 | g)", {}, "alone in brackets"),
        ("(1 | g | h)", {}, "one bar"),
        ("(0 | g)", {}, "must name what varies"),
        ("(x | 1)", {}, "must name what varies"),
        ("(1 | gg)", {}, "Did you mean 'g'"),
        ("(1 | g) + (x | g)", {}, "twice"),
        ("(1 | y)", {}, "both sides"),
        ("(1 | I(g > 9))", {}, "only one level"),
        ("(C(x) | g)", {}, "limit is 30"),
        ("x", {"prior_group": bg.Exponential(1)}, "no group term"),
        ("(1 | g)", {"prior_group": {"gg": bg.Exponential(1)}}, "Did you mean 'g'"),
        ("(1 | g)", {"prior_group": {"g": {"x": bg.Exponential(1)}}}, "not a term of g"),
        ("(1 | g)", {"prior_group": bg.Normal(0, 1)}, "positive parameter"),
        ("(x || g)", {"prior_cor": bg.LKJ(1)}, "no group term has correlated"),
    ],
)
def test_refusals(right, options, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model(f"y ~ {right}", DATA, **options)


def test_priors_by_group_and_term_and_their_defaults():
    priors = bg.Model("y ~ x + (x | g) + (1 | h)", DATA, prior_group={"g": {"Intercept": bg.HalfNormal(2)}}).priors
    assert (priors["sd_g[Intercept]"], priors["cor_g"]) == (bg.HalfNormal(2), bg.LKJ(2))
    assert priors["sd_g[x]"].rate == pytest.approx(DATA.x.std() / DATA.y.std())
    assert priors["sd_h[Intercept]"].rate == pytest.approx(1 / DATA.y.std())


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("y ~ (1 | g)", {"g": np.arange(60)}, "one row"),
        ("y ~ x + (x || g)", {"x": 2000 + np.arange(60) % 7}, r"Write center\(x\)"),
        ("y ~ (1 | g)", {"g": ["a", None, "b"] * 20}, "Dropped 20"),
    ],
)
def test_warnings(formula, change, message):
    with pytest.warns(bg.DataWarning, match=message):
        bg.Model(formula, DATA.assign(**change))
