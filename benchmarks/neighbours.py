"""Pairs of models that differ in one small thing, and so should not differ much in time.

Usage: python -m benchmarks.neighbours [PAIR ...].

A time is that of the wall, from a frame to a default fit, and is the median of up to three warm fits. The ratio is the
slower time over the faster, which counts as at least 0.3 s. The aim is 5 or less.
"""

import sys

import numpy as np
import pandas as pd

import bayesglm as bg

from .timing import print_header, print_row, warm_fits

LEAST_SECONDS = 0.3


def rows(count, **levels):
    """Six uniform predictors, some groups, and a response of each kind that depends on them all."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.uniform(-2, 2, (count, 6)), columns=[f"x{j}" for j in range(6)])
    eta = 0.5 * np.sin(1.5 * data.x0) + 0.3 * data.x1 + 0.2 * data.x2**2 - 0.3
    for name, size in levels.items():
        data[name] = rng.permutation(count) % size
        eta += rng.normal(0, 0.6, size)[data[name]]
    latent, counts = eta + rng.logistic(size=count), rng.poisson(rng.gamma(2, np.exp(1 + eta) / 2))
    time = rng.exponential(np.exp(-eta))
    return data.assign(
        amount=eta + rng.normal(size=count),
        outlying=eta + rng.standard_t(2, size=count),
        event=(latent > 0).astype(int),
        tally=counts * (rng.random(count) > 0.2),
        tenth=pd.qcut(latent, 10, labels=False),
        fiftieth=pd.qcut(latent, 50, labels=False),
        time=np.minimum(time, 2),
        died=time < 2,
        entry=rng.uniform(40, 80, count),
        exit=lambda frame: frame.entry + 10 * frame.time,
    )


def model(formula, family, count, options=None, **levels):
    return formula, lambda: rows(count, **levels), {"family": family} | (options or {})


def smooths(count):
    return "event ~ " + " + ".join(f"s(x{j})" for j in range(count))


CROSSED = "amount ~ x0 + (1 | a) + (1 | b)"
PAIRS = {
    "a factor; as a group": (
        model("event ~ x0 + x1 + C(a)", "bernoulli", 100_000, a=10),
        model("event ~ x0 + x1 + (1 | a)", "bernoulli", 100_000, a=10),
    ),
    "crossed, 400 × 301; 400 × 300": (
        model(CROSSED, "gaussian", 8000, a=400, b=301),
        model(CROSSED, "gaussian", 8000, a=400, b=300),
    ),
    "Gaussian groups; a Student-t intercept": (
        model("amount ~ x0 + (1 | a)", "gaussian", 3000, a=150),
        model("amount ~ x0 + (1 | a)", "gaussian", 3000, {"prior_intercept": bg.StudentT(3, 0, 5)}, a=150),
    ),
    "a logistic smooth; and a group": (
        model(smooths(1), "bernoulli", 2000, a=50),
        model(smooths(1) + " + (1 | a)", "bernoulli", 2000, a=50),
    ),
    "five smooths; six": (model(smooths(5), "bernoulli", 1000), model(smooths(6), "bernoulli", 1000)),
    "five smooths; a curve for each of 20 levels": (
        model(smooths(5), "bernoulli", 1000),
        model("event ~ C(a) + s(x0, by=C(a))", "bernoulli", 1000, a=20),
    ),
    "negative binomial groups; zero-inflated": (
        model("tally ~ x0 + x1 + (1 | a)", "negative_binomial", 1000, a=40),
        model("tally ~ x0 + x1 + (1 | a)", "zero_inflated_negative_binomial", 1000, a=40),
    ),
    "ordinal, 10 classes; 50": (
        model("tenth ~ x0 + x1", "ordinal", 2000),
        model("fiftieth ~ x0 + x1", "ordinal", 2000),
    ),
    "a frailty for 50 groups; for each row": (
        model("Surv(time, died) ~ x0 + x1 + (1 | a)", "weibull", 500, a=50),
        model("Surv(time, died) ~ x0 + x1 + (1 | a)", "weibull", 500, a=500),
    ),
    "hazards by time; by age": (
        model("Surv(time, died) ~ x0 + x1", "proportional_hazards", 2000),
        model("Surv(entry, exit, died) ~ x0 + x1", "proportional_hazards", 2000),
    ),
    "40 pairs, Gaussian; Student-t": (
        model("outlying ~ x0 + (1 | a)", "gaussian", 80, a=40),
        model("outlying ~ x0 + (1 | a)", "student_t", 80, a=40),
    ),
}


if __name__ == "__main__":
    print_header(["pair", "first (s)", "worst ESS", "second (s)", "worst ESS", "ratio"])
    for name, pair in PAIRS.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        timed = [warm_fits(formula, data(), options, most=3) for formula, data, options in pair]
        faster, slower = sorted(own.seconds for own in timed)
        cells = [cell for own in timed for cell in (f"{own.seconds:.2f}", f"{own.ess:,.0f}{own.warning}")]
        print_row([name, *cells, f"{slower / max(faster, LEAST_SECONDS):.1f}"])
