"""Formulas that are too large, malformed or not on the allow-list are refused, and none runs code."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesglm as bg
from tests.simulate import simulate

DATA = simulate("gaussian", "identity", n=40)[0]
WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 301))).add_prefix("x").rename(columns={"x300": "y"})


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ id", "id has 50,000 levels.*identifier"),
        ("y ~ C(a):C(b)", r"20,000 columns.*C\(a\):C\(b\)"),
        ("y ~ poly(a, 1000000)", "poly.*limit"),
        ("y ~ bs(a, df=1000000)", "bs.*limit"),
    ],
)
def test_large_designs(formula, message):
    rows = np.arange(50_000)
    with pytest.raises(bg.InputError, match=message):
        bg.Model(formula, {"y": rows, "id": [f"person {j}" for j in rows], "a": rows % 300, "b": rows // 300})


def test_a_design_larger_than_free_memory(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 10**8}))
    with pytest.raises(bg.InputError, match=r"GB of memory.*C\(a\)"):
        bg.Model("y ~ 0 + C(a)", {"y": np.arange(9000), "a": np.arange(9000) % 900})


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (".**3", "20,000 columns"),
        ("*".join(WIDE.columns[:40]), "20,000 columns"),
        (":".join(f"C(x{j})" for j in range(40)), "20,000 columns"),
        (" + ".join("*".join(WIDE.columns[j : j + 14]) for j in range(0, 280, 14)), "20,000 columns"),
        ("(" * 5000 + "x0" + ")" * 5000, "nested"),
        ("log(" * 150 + "x0" + ")" * 150, "nested"),
        ("log(" * 5000 + "x0" + ")" * 5000, "nested"),
        ("I(" + "-" * 20_000 + "x0)", "nested"),
        ("x0 + " * 30_000 + "x0", "characters"),
    ],
    ids=range(9),
)
def test_large_formulas(right, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model(f"y ~ {right}", WIDE)


@pytest.mark.parametrize(
    "term",
    [
        *("__import__('os')", "I(x - x.mean())", "I(x.T)", "I(x[0])", "I([v for v in x])", "I((lambda: x)())"),
        *("{print('ran')}", "I(f'{print(1)}')", "C(g, print('ran'))", "C(g, contr.treatment(print('ran')))"),
        *("poly(x, degree=print('ran'))", "np.load(x)", "log(x, x)", "log(*x)", "I((z := x))", "scale(x, **x)"),
    ],
)
def test_only_the_allow_list_is_accepted(term, capsys):
    for formula in (f"y ~ {term}", f"{term} ~ x"):
        with pytest.raises(bg.InputError, match=r"not allowed|takes 1"):
            bg.Model(formula, DATA)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x + g", "one ~"),
        ("y ~", "y ~ 1"),
        ("y ~ 0", "no coefficient"),
        ("y ~ x +", "cannot be read"),
        ("y ~ (x + g", "cannot be read"),
        ("y ~ [x) * g)", "no partner"),
        ("y + m ~ x", "left of ~"),
        ("y ~ x g", "between `x` and `g`"),
        ("y ~ I(x > 0 & m > 2)", "each condition in brackets"),
        ("y ~ cr(x, df=1)", "df must be 2 or more"),
        ("y ~ as.factor(g)", r"In place of as.factor\(\), write C\(x\)"),
        ("y ~ x + (1 | as.factor(g))", r"C\(x\)"),
        ("as.numeric(y) ~ x", "the column alone"),
        ("y ~ is.na(x)", "isna"),
        ("y ~ pmax(x, 0)", r"maximum\(a, b\)"),
        ("y ~ poly(x, 2, raw=TRUE)", "True and False"),
        ("y ~ bs(x, knots=c(0, 1))", r"\[1, 2\]"),
        ("y ~ splines::bs(x, df=4)", "Leave out the package"),
        ("d$y ~ d$x", r"in place of data\$x"),
        ("y ~ I(!(x > 0))", "Write ~"),
        ("y ~ I(x %% 2)", "Write % "),
        ("y ~ log(x, 2)", "log2"),
        ("y ~ I(g %in% c('a', 'b'))", "g == 'a'"),
        ("y ~ bs(x, df=5, lower_bound=5, upper_bound=6)", "no value lies between"),
        ("y ~ C(g, contr.poly(scores=[1, 1, 1]))", "distinct scores"),
        ("y ~ x + y", "both sides"),
        ("y ~ x**2", r"I\(x\*\*2\)"),
        ("y ~ I(x^2)", r"write \*\*"),
        ("y ~ 2*x", r"I\(2 \* x\)"),
        ("y ~ factor(m)", r"C\(x\)"),
        ("y ~ rcs(x, 3)", r"ns\("),
        ("y ~ g:offset(x)", "interaction"),
        ("y ~ g - offset(x)", "subtracted"),
        ("y ~ log(g)", "g holds labels"),
        ("y ~ C(g, levels=['a', 'b'])", "not among its levels: 'c'"),
        ("y ~ C(g, contr.treatment('z'))", "z"),
        ("y ~ poly(w, 3)", "distinct values"),
    ],
)
def test_mistakes_are_explained(formula, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model(formula, DATA)


ATOMS = st.sampled_from(["x", "g", "m", "`w`", "0", "1", "2.5", "-3", "'a'", "True", "None", "1e999", "[1, 2]", "[]"])
CALLS = ["I", "C", "log", "offset", "scale", "poly", "bs", "cr", "cc", "power", "print", "Q", "contr.treatment", ""]
JOINTS = ["+", "-", "*", ":", "/", "**", "==", "<", "&", "|", "%", " %in% ", ".", " ", *[", "] * 4]
JOINTS += [f", {name}=" for name in ("df", "knots", "levels", "center", "ddof", "lower_bound", "degree")]
TERMS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{}({})".format, st.sampled_from(CALLS), inner),
        st.builds("{}({}{}{})".format, st.sampled_from(CALLS), inner, st.sampled_from(JOINTS), inner),
        st.builds("{}{}{}".format, inner, st.sampled_from(JOINTS), inner),
    ),
    max_leaves=5,
)
TEXTS = TERMS | st.text("xgy01 +-*/:^|~.,()[]{}`'\"%\\\n\0é", max_size=10) | st.text(max_size=10)


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(st.builds("y ~ {}".format, TEXTS) | st.builds("{} ~ x".format, TEXTS))
def test_any_text_gives_a_model_or_a_refusal_and_runs_nothing(formula):
    printed = []
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as patch:
        warnings.simplefilter("ignore", bg.DataWarning)
        patch.setattr("builtins.print", lambda *args, **keywords: printed.append(args))
        try:
            outcome = bg.Model(formula, DATA).n_obs
        except bg.InputError as error:
            outcome = str(error)
    assert outcome == len(DATA) or outcome.strip()
    assert not printed
