"""Models of dependence beside R's point estimates, and how they grow from 1,000 to 10,000 times, areas or animals.

Usage: python -m benchmarks.dependence [CASE ...], where a case may also be "animal-model".

The method is that of `point_estimates.py`. R is left out at 10,000, where its matrices are dense. The "animal-model"
sets the worst effective draws per second, of the intercept and the two sds, beside MCMCglmm's at its default settings.
"""

import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from scipy import ndimage, signal

import bayesglm as bg

from .estimate_cases import Case, from_r
from .follow_ups import visits
from .point_estimates import HEADER, has_r_package, measure
from .timing import print_header, print_row, warm_fits

GENERATIONS, SIRES = 5, 0.05  # the share of a generation that are sires


def series(count):
    rng = np.random.default_rng(1)
    x, latent = rng.normal(size=count), signal.lfilter([0.6], [1, -0.8], rng.normal(size=count))
    walk = np.cumsum(rng.normal(size=count)) / np.sqrt(count / 6) + 0.5 * rng.normal(size=count)
    counts = rng.poisson(np.exp(1 + 0.3 * x + 0.5 * latent))
    return pd.DataFrame({"t": np.arange(count), "x": x, "y": x + latent, "count": counts, "walk": x + walk, "one": 1})


def lattice(side):
    rng = np.random.default_rng(1)
    field, (x, own) = ndimage.gaussian_filter(rng.normal(size=(side, side)), 2).ravel(), rng.normal(size=(2, side**2))
    y = rng.poisson(np.exp(1.5 + 0.2 * x + 0.4 * field / field.std() + 0.15 * own))
    return pd.DataFrame({"area": np.arange(side**2), "x": x, "y": y})


def herd(count):
    rng, size = np.random.default_rng(1), count // GENERATIONS
    values, (dams, sires) = rng.normal(size=count), np.full((2, count), np.nan)
    for born in np.arange(size, count).reshape(-1, size):
        first = born[0] - size
        dam, sire = first + rng.integers(size // 2, size, size), first + rng.integers(int(SIRES * size), size=size)
        dams[born], sires[born], values[born] = dam, sire, (values[dam] + values[sire]) / 2 + values[born] / np.sqrt(2)
    return pd.DataFrame({"animal": np.arange(count), "dam": dams, "sire": sires, "y": values + rng.normal(size=count)})


def ovary():
    mares = from_r("nlme", "Ovary")
    angle = 2 * np.pi * mares.Time
    return mares.assign(sine=np.sin(angle), cosine=np.cos(angle), visit=mares.groupby("Mare").cumcount())


def trial():
    rows = visits()
    return rows.assign(place=rows.month // 2).sort_values(["patient", "month"])


def discoveries():
    return from_r("datasets", "discoveries").assign(one=1)


def ozone():
    return from_r("datasets", "airquality").dropna(subset="Ozone")[["Ozone", "Temp", "Wind"]]


def map_case(side):
    cells = np.arange(side**2).reshape(side, side)
    pairs = np.vstack([np.column_stack([own[:-1].ravel(), own[1:].ravel()]) for own in (cells, cells.T)])
    call = (
        f"{{d <- as.matrix(dist(expand.grid(1:{side}, 1:{side}))) == 1; K <- diag(rowSums(d)) - d; "
        "dimnames(K) <- list(data$area, data$area); data$a <- factor(data$area); "
        "gam(y ~ x + s(a, bs = 'mrf', xt = list(penalty = K), k = nrow(K) - 2), poisson, data, method = 'REML')}"
    )
    options = {"family": "poisson", "structure": {"area": bg.Neighbours(pd.DataFrame(pairs))}}
    return Case(partial(lattice, side), "y ~ x + (1 | area)", options, {"mgcv": call} if side < 50 else {})


def herd_case(count):
    return Case(partial(herd, count), "y ~ 1 + (1 | animal)", {"structure": {"animal": bg.Pedigree(herd(count))}}, {})


def long_cases(count):
    of_errors = {"nlme": "gls(y ~ x, data, corAR1(form = ~t))"}
    of_counts = {"glmmTMB": "glmmTMB(count ~ x + ar1(factor(t) + 0 | one), data, poisson)"}
    data, is_short = partial(series, count), count <= 1000
    return {
        f"errors-{count}": Case(data, "y ~ x", {"errors": "ar1(t)"}, of_errors if is_short else {}),
        f"counts-{count}": Case(data, "count ~ x + ar1(t)", {"family": "poisson"}, of_counts if is_short else {}),
        f"walk-{count}": Case(data, "walk ~ x + rw(t)", {}, {}),
        f"map-{count}": map_case(round(count**0.5)),
        f"pedigree-{count}": herd_case(count),
    }


MMRM = "bdi ~ before + treatment * C(month)"
CASES = {
    "ovary": Case(
        ovary,
        "follicles ~ sine + cosine + (1 | Mare)",
        {"errors": "ar1(visit, by=Mare)"},
        {"nlme": "lme(follicles ~ sine + cosine, data, ~ 1 | Mare, corAR1())"},
    ),
    "milk": Case(
        partial(from_r, "nlme", "Milk"),
        "protein ~ Diet + Time",
        {"errors": "ar1(Time, by=Cow)"},
        {"nlme": "gls(protein ~ Diet + Time, data, corAR1(form = ~ Time | Cow))"},
    ),
    "mmrm": Case(
        trial,
        MMRM,
        {"errors": "unstructured(month, by=patient)"},
        {"nlme": f"gls({MMRM}, data, corSymm(form = ~ place | patient), varIdent(form = ~ 1 | month))"},
    ),
    "discoveries": Case(
        discoveries,
        "value ~ ar1(time)",
        {"family": "poisson"},
        {"glmmTMB": "glmmTMB(value ~ ar1(factor(time) + 0 | one), data, poisson)"},
    ),
    "nile": Case(
        partial(from_r, "datasets", "Nile"),
        "value ~ rw(time)",
        {},
        {"mgcv": "gam(value ~ s(time, bs = 'bs', m = c(1, 1), k = 99), data = data, method = 'REML')"},
    ),
    "ozone": Case(
        ozone,
        "log(Ozone) ~ te(Temp, Wind)",
        {},
        {"mgcv": "gam(log(Ozone) ~ te(Temp, Wind), data = data, method = 'REML')"},
    ),
    "topo": Case(
        partial(from_r, "MASS", "topo"),
        "z ~ gp(x, y)",
        {},
        {"mgcv": "gam(z ~ s(x, y, bs = 'gp', k = 50), data = data, method = 'REML')"},
    ),
    "quakes": Case(
        partial(from_r, "datasets", "quakes"),
        "depth ~ gp(long, lat)",
        {},
        {"mgcv": "gam(depth ~ s(long, lat, bs = 'gp', k = 300), data = data, method = 'REML')"},
    ),
    "map-300": map_case(17),
    **long_cases(1000),
    **long_cases(10_000),
}

MCMCGLMM = """
suppressMessages(library(MCMCglmm)); set.seed(1); data <- read.csv('{}')
prior <- list(R = list(V = 1, nu = 0.002), G = list(G1 = list(V = 1, nu = 0.002)))
seconds <- system.time(
  fit <- MCMCglmm(y ~ 1, ~animal, pedigree = data[1:3], data = data, prior = prior, verbose = FALSE)
)
cat(min(coda::effectiveSize(cbind(fit$Sol, sqrt(fit$VCV)))), seconds[['elapsed']])
"""


def animal_model():
    if not has_r_package("MCMCglmm"):
        print("The Rscript on PATH lacks MCMCglmm.")
        return
    for count in (1000, 10_000):
        case, data = CASES[f"pedigree-{count}"], herd(count)
        ours = warm_fits(case.formula, data, case.options, 1)
        with tempfile.NamedTemporaryFile(suffix=".csv") as csv:
            data.to_csv(csv.name, index=False)
            ess, seconds = map(float, subprocess.check_output(["Rscript", "-e", MCMCGLMM.format(csv.name)]).split())
        print(
            f"{count:,} animals: ESS {ours.ess:,.0f} in {ours.seconds:.2f} s; MCMCglmm {ess:,.0f} in {seconds:.1f} s; "
            f"ratio {ours.ess / ours.seconds / (ess / seconds):.0f}",
            flush=True,
        )


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - {*CASES, "animal-model"}:
        sys.exit(f"There is no case {', '.join(sorted(unknown))}. Choose from {', '.join(CASES)}.")
    print_header(HEADER)
    for name in sys.argv[1:] or [*CASES, "animal-model"]:
        print_row(measure(name, CASES[name])) if name in CASES else animal_model()
