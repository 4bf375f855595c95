"""The seconds of what follows a fit, beside the fit's own.

Usage: python -m benchmarks.follow_ups [CASE ...], with a family, a case of those here or of `point_estimates`, or one
of the parts "kfold", "linear" and "marginaleffects". The method:

- A family's case has 10,000 simulated rows, two slopes, a factor, a smooth and a group with 833 levels.
- Each time is the wall's, for one call with the default settings on a new fit. `mle` is that of a new model. A model of
  that family on 1,000 rows goes through every step first, so that no time includes an import or a compilation.
- "plots" is the slowest of the plots that the model has, each drawn in memory.
- A time that is over its aim is in bold.
"""

import io
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesglm as bg

from . import estimate_cases
from .estimate_cases import Case, from_r, mixed
from .point_estimates import has_r_package
from .sweep import RESPONSES, draw_model
from .timing import print_header, print_row

FAMILIES = [*RESPONSES, "inverse_gaussian"]
ROWS, FIRST_ROWS = 10_000, 1000
AIMS = {"mle": 1, "means": 1, "effects": 1, "loo": 1, "plots": 1, "check": 2, "report": 5}  # seconds
PLOTS = ["coefficients", "effects", "predictive_check", "residuals", "smooths", "shrinkage", "prior_posterior", "trace"]


def simulated(family, rows=ROWS):
    source = "gamma" if family == "inverse_gaussian" else family  # The sweep has no responses of that family.
    drawn = draw_model(np.random.default_rng(1), source, rows, ["C(f)", "s(x2)", "(1 | many)"])
    options = {name: value for name, value in drawn.options.items() if name != "prior"} | {"family": family}
    if family in ("gamma", "inverse_gaussian"):  # Their own links can take a mean out of range, and leave no effects.
        options["link"] = "log"
    return Case(lambda: drawn.data, drawn.formula, options, {})


def visits():
    """Beat the Blues, with a row for each visit."""
    trial = from_r("HSAUR", "BtheB").reset_index(names="patient").rename(columns={"bdi.pre": "before"})
    rows = trial.melt(["patient", "treatment", "drug", "before"], ["bdi.2m", "bdi.4m", "bdi.6m", "bdi.8m"], "visit")
    return rows.assign(month=rows.visit.str[4].astype(int)).rename(columns={"value": "bdi"}).dropna()


def ratings():
    """Three items on neuroticism."""
    people = from_r("psych", "bfi").reset_index(names="person")
    return people.melt(["person", "gender", "age"], ["N1", "N2", "N3"], "item", "rating").dropna()


def salamanders():
    script = "write.csv(glmmTMB::Salamanders, row.names = FALSE)"
    return pd.read_csv(io.BytesIO(subprocess.check_output(["Rscript", "-e", script], stderr=subprocess.DEVNULL)))


TUMOUR = "Surv(dtime, death) ~ age + size + C(grade) + nodes + hormon + chemo"
SALAMANDERS = ["count ~ spp + mined + (1 | site)", "zero ~ spp + mined"]
REAL = {
    "rotterdam": Case(partial(from_r, "survival", "rotterdam"), TUMOUR, {"family": "proportional_hazards"}, {}),
    "bfi": Case(ratings, "rating ~ item + C(gender) + age + (1 | person)", {"family": "ordinal"}, {}),
    "salamanders": Case(salamanders, SALAMANDERS, {"family": "zero_inflated_negative_binomial"}, {}),
    "blues": mixed(visits, "bdi ~ before + treatment * C(month) + drug + (1 | patient)", "gaussian"),
}
if not has_r_package("glmmTMB"):  # which has those data
    del REAL["salamanders"]


def case_named(name):
    return simulated(name) if name in FAMILIES else (REAL | estimate_cases.CASES)[name]


def modelled(case, data):
    return bg.Model(case.formula, data, **case.options)


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def drawn(plot):
    figure = plot()
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def steps(case, data):
    """The fit, and a call for each step after it."""
    fit, seconds = timed(lambda: modelled(case, data).fit(seed=1, progress=False))
    first = fit._regression.predictors[0]
    plots = {name: getattr(fit, f"plot_{name}") for name in PLOTS} | {
        "means": partial(fit.plot_means, at={first: data[first].drop_duplicates()[:3]}),
        "prediction": partial(fit.plot_prediction, first),
        "survival": fit.plot_survival,
    }

    def report():
        with tempfile.TemporaryDirectory() as folder:
            fit.report(Path(folder) / "report.html")

    calls = {"mle": lambda: modelled(case, data).mle(), "means": fit.means, "effects": fit.effects, "loo": fit.loo}
    calls |= {f"plot_{name}": partial(drawn, plot) for name, plot in plots.items()}
    return seconds, calls | {"check": fit.check, "report": report}


def measure(case, data):
    seconds, calls = steps(case, data)
    times = {"fit": seconds}
    for name, call in calls.items():
        with suppress(*[bg.InputError] * name.startswith("plot")):
            times[name] = timed(call)[1]
    slowest = max((name for name in times if name.startswith("plot")), key=times.get)
    return times | {"plots": times[slowest], "slowest": slowest.removeprefix("plot_")}


def row(name, case):
    data = case.data()
    small = simulated(case.options.get("family", "gaussian"), FIRST_ROWS)
    measure(small, small.data())
    times = measure(case, data)
    cells = [f"**{times[step]:.1f}**" if times[step] > aim else f"{times[step]:.2f}" for step, aim in AIMS.items()]
    return [name, f"{len(data):,}", f"{times['fit']:.2f}", *cells, times["slowest"]]


def kfold():
    for name, case in REAL.items():
        fit, seconds = timed(partial(modelled(case, case.data()).fit, seed=1, progress=False))
        print(f"{name}: a fit {seconds:.2f} s, and ten folds {timed(partial(fit.kfold, seed=1))[1]:.2f} s", flush=True)


def linear():
    print_header(["case", "rows", "fit", *AIMS, "slowest plot"])
    for rows in (ROWS, 4 * ROWS):
        print_row(row("bernoulli", simulated("bernoulli", rows)))


def marginaleffects():
    """Average slopes and contrasts. R has delta-method errors from `glmer`, and we have 4,000 draws of each."""
    case = estimate_cases.CASES["contraception"]
    data = case.data()
    fit = modelled(case, data).fit(seed=1, progress=False)
    ours = min(timed(fit.effects)[1] for _ in range(3))
    if not has_r_package("marginaleffects"):
        print(f"effects(): {ours:.2f} s. The Rscript on PATH lacks marginaleffects.")
        return
    with tempfile.NamedTemporaryFile(suffix=".csv") as csv:
        data.to_csv(csv.name, index=False)
        script = (
            f"data <- read.csv('{csv.name}', stringsAsFactors = TRUE); "
            "fit <- lme4::glmer(use ~ age + urban + livch + (1 | district), data, binomial); "
            "cat(min(replicate(3, system.time(marginaleffects::avg_slopes(fit))[['elapsed']])))"
        )
        theirs = float(subprocess.check_output(["Rscript", "-e", script], stderr=subprocess.DEVNULL))
    print(f"contraception: effects() {ours:.2f} s, and marginaleffects' avg_slopes {theirs:.2f} s")


PARTS = {part.__name__: part for part in (kfold, linear, marginaleffects)}

if __name__ == "__main__":
    names = sys.argv[1:] or [*REAL, *FAMILIES, *PARTS]
    if unknown := set(names) - {*REAL, *FAMILIES, *PARTS, *estimate_cases.CASES}:
        sys.exit(f"There is no case {', '.join(sorted(unknown))}.")
    warnings.simplefilter("ignore", bg.DataWarning)
    print_header(["case", "rows", "fit", *AIMS, "slowest plot"])
    for name in names:
        PARTS[name]() if name in PARTS else print_row(row(name, case_named(name)))
