"""Bayesian generalised linear models: exact, fast, and checked against OLS and IRLS."""

from . import families, least_squares
from .design.structures import Covariance, Neighbours, Pedigree
from .errors import DataWarning, InputError, SamplingWarning
from .fit import Fit
from .generative.models import LDA, QDA, NaiveBayes
from .loading import load
from .many_fits import Fits, fit_each
from .model import Model
from .model_table import table
from .priors import (
    LKJ,
    Beta,
    Cauchy,
    Exponential,
    ExponentialCV,
    Fixed,
    Flat,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    Horseshoe,
    InverseGamma,
    LogNormal,
    Normal,
    Ridge,
    StudentT,
    Uniform,
)
from .results.answer import summarize
from .results.comparison import compare
from .results.evidence import bayes_factor

__version__ = "0.1.0"

__all__ = [
    "LDA",
    "LKJ",
    "QDA",
    "Beta",
    "Cauchy",
    "Covariance",
    "DataWarning",
    "Exponential",
    "ExponentialCV",
    "Fit",
    "Fits",
    "Fixed",
    "Flat",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "Horseshoe",
    "InputError",
    "InverseGamma",
    "LogNormal",
    "Model",
    "NaiveBayes",
    "Neighbours",
    "Normal",
    "Pedigree",
    "Ridge",
    "SamplingWarning",
    "StudentT",
    "Uniform",
    "bayes_factor",
    "compare",
    "families",
    "fit_each",
    "least_squares",
    "load",
    "summarize",
    "table",
]
