"""Models drawn at random over families, terms, priors and sizes, with the slowest first. It looks for cliffs.

Usage: python -m benchmarks.sweep [SEED [COUNT]]. Model i of a seed is the same whatever the count.

Each model is fitted once by default, after a small fit of its family has loaded the compiled code. Its *pace* is the
seconds for each 1,000 rows, where fewer rows count as 1,000. A fit is stopped after a minute.
"""

import signal
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesglm as bg

from .laws import LAWS, TRIALS
from .timing import Timed, one_fit, print_header, print_row

SEED, COUNT, SHOWN = 1, 100, 15
LIMIT = 60  # seconds
LEAST_ROWS = 1000
SIZES = [60, 200, 600, 2000, 6000]


def _ordinal(rng, eta):
    return pd.qcut(eta + rng.logistic(size=len(eta)), rng.choice([3, 5, 11]), labels=False)


def _from_law(law):
    return lambda rng, eta: law.draw(rng, eta, **law.typical)


RESPONSES = {name: _from_law(law) for name, law in LAWS.items()} | {
    "bernoulli": lambda rng, eta: rng.binomial(1, expit(eta)),
    "binomial": lambda rng, eta: rng.binomial(TRIALS, expit(eta)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "gamma": lambda rng, eta: rng.gamma(3, np.exp(eta) / 3),
    "lognormal": lambda rng, eta: rng.lognormal(eta, 0.6),
    "ordinal": _ordinal,
    "categorical": lambda rng, eta: np.argmax(np.outer(eta, [0, 1, -0.5]) + rng.gumbel(size=(len(eta), 3)), axis=1),
    "proportional_hazards": lambda rng, eta: rng.exponential(np.exp(-eta)),
}
COMMON = ["gaussian", "bernoulli", "poisson"]  # Each is drawn three times as often as the others.
SURVIVAL = ["weibull", "proportional_hazards"]

# Each is a term of the formula, and its part of the linear predictor.
TERMS = {
    "C(f)": lambda rng, d: rng.normal(0, 0.3, 5)[d.f],
    "(1 | few)": lambda rng, d: _effects(rng, d.few),
    "(1 | many)": lambda rng, d: _effects(rng, d.many),
    "(1 | pair)": lambda rng, d: _effects(rng, d.pair),
    "(1 + x0 | many)": lambda rng, d: _effects(rng, d.many) + 0.5 * _effects(rng, d.many) * d.x0,
    "(1 | few:f)": lambda rng, d: _effects(rng, 5 * d.few + d.f),
    "s(x2)": lambda rng, d: 0.5 * np.sin(2 * d.x2),
    "s(x3)": lambda rng, d: 0.1 * d.x3,
}
PRIORS = [
    {},
    {},
    {},
    {"prior": bg.StudentT(3, 0, 2.5)},
    {"prior": bg.Normal(0, 1)},
    {"prior": bg.Ridge()},
    {"prior": bg.Horseshoe()},
]


def _effects(rng, codes):
    return rng.normal(0, rng.choice([0.05, 0.3, 0.7]), codes.max() + 1)[codes]


@dataclass(frozen=True)
class Drawn:
    formula: str
    data: pd.DataFrame
    options: dict


def draw_model(rng, family=None, rows=None, terms=None):
    family, rows = family or str(rng.choice([*RESPONSES, *COMMON, *COMMON])), rows or rng.choice(SIZES)
    data = pd.DataFrame(rng.uniform(-1.7, 1.7, (rows, 4)), columns=["x0", "x1", "x2", "x3"])
    for name, levels in {"f": 5, "few": 6, "many": rows // 12, "pair": rows // 2}.items():
        data[name] = rng.permutation(rows) % levels
    terms = terms or [str(term) for term in rng.choice(list(TERMS), rng.integers(4), replace=False)]
    if "(1 + x0 | many)" in terms and "(1 | many)" in terms:
        terms.remove("(1 | many)")
    eta = 0.3 + 0.4 * data.x0 - 0.2 * data.x1 + sum(TERMS[term](rng, data) for term in terms)
    data["y"] = RESPONSES[family](rng, eta.to_numpy())

    response, options = "y", {"family": family} | PRIORS[rng.integers(len(PRIORS))]
    if family in SURVIVAL:
        end = data.y.quantile(0.75)
        response, data = "Surv(y, died)", data.assign(y=data.y.clip(upper=end), died=data.y < end)
    if family in ("binomial", "beta_binomial"):
        data["size"], options["trials"] = TRIALS, "size"
    return Drawn(f"{response} ~ {' + '.join(['x0', 'x1', *terms])}", data, options)


def _stop(*_):
    raise TimeoutError


def timed(model):
    """A refusal counts as a fit that never ends, and so does a crash, since the sweep is there to find those too."""
    signal.signal(signal.SIGALRM, _stop)
    signal.alarm(LIMIT)
    try:
        return one_fit(model.formula, model.data, model.options, seed=1)
    except Exception as error:
        return Timed(np.inf, 0, f"{type(error).__name__}: {error}"[:80], False)
    finally:
        signal.alarm(0)


def sweep(seed, count):
    """Yield each model's pace, and its row of the table."""
    loaded = set()
    for number in range(count):
        model = draw_model(np.random.default_rng([seed, number]))
        if (family := model.options["family"]) not in loaded:
            small = draw_model(np.random.default_rng(0), family, rows=200)
            plain = {name: value for name, value in small.options.items() if name != "prior"}
            timed(Drawn(small.formula.split("~")[0] + "~ x0 + (1 | few)", small.data, plain))
            loaded.add(family)
        fit, rows = timed(model), len(model.data)
        pace = fit.seconds * LEAST_ROWS / max(rows, LEAST_ROWS)
        about = [
            str(number),
            family,
            model.formula.replace("|", "\\|"),
            str(model.options.get("prior", "")),
            f"{rows:,}",
        ]
        yield pace, [*about, f"{fit.seconds:.2f}", f"{pace:.2f}", f"{fit.ess:,.0f}", fit.sampler + fit.warning]


if __name__ == "__main__":
    seed, count = [int(word) for word in sys.argv[1:]] + [SEED, COUNT][len(sys.argv) - 1 :]
    results = sorted(sweep(seed, count), reverse=True)
    print_header(["model", "family", "formula", "prior", "rows", "seconds", "pace", "worst ESS", "sampler"])
    for _, cells in results[:SHOWN]:
        print_row(cells)
    quartiles = np.quantile([pace for pace, _ in results], [0.5, 0.9], method="nearest")
    print(f"\nThe median pace of {count} models is {quartiles[0]:.2f}, and nine in ten are within {quartiles[1]:.2f}.")
