"""Priors: the distributions, and the defaults that a design gives."""

from .distributions import (
    LKJ,
    Cauchy,
    Exponential,
    ExponentialCV,
    Fixed,
    Flat,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    LogNormal,
    Normal,
    Prior,
    StudentT,
)

__all__ = [
    "LKJ",
    "Cauchy",
    "Exponential",
    "ExponentialCV",
    "Fixed",
    "Flat",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "InverseGamma",
    "LogNormal",
    "Normal",
    "Prior",
    "StudentT",
]
