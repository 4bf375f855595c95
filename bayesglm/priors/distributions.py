"""The priors that a user can give. Each prints as it is typed."""

from dataclasses import astuple, dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from ..compute.arrays import Array
from ..errors import InputError


@dataclass(frozen=True, repr=False)
class Prior:
    def __post_init__(self) -> None:
        for field in fields(self):
            given = getattr(self, field.name)
            per_category = field.name == "loc" and isinstance(self, LocationScale) and np.ndim(given) == 1
            values = list(given) if per_category else [given]
            least = -np.inf if field.name in ("loc", "lower") else 0
            if not all(isinstance(value, Real) and least < float(value) < np.inf for value in values):
                need = "a finite number" if least else "a finite number above zero"
                raise InputError(f"{type(self).__name__}'s {field.name} must be {need}, not {given!r}.")
            object.__setattr__(self, field.name, tuple(map(float, values)) if per_category else float(given))

    def __repr__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        def show(value: Any) -> str:
            if isinstance(value, tuple):
                return f"[{', '.join(map(show, value))}]"
            return format(value, spec).removesuffix(".0")

        return f"{type(self).__name__}({', '.join(map(show, astuple(self)))})"


class LocationScale(Prior):
    """A prior for a coefficient: a Student t, or one of its limits."""

    @property
    def t(self) -> tuple[float, Any, float]:
        """Its degrees of freedom, location and scale."""
        raise NotImplementedError


class Positive(Prior):
    """A prior for a positive parameter. Densities are those of u = log x, up to a constant."""

    @property
    def log_mode(self) -> float:
        """The mode of u. Every one of these densities is log-concave in u."""
        raise NotImplementedError

    def log_density(self, u: Array) -> Array:
        raise NotImplementedError

    def gradient(self, u: Array) -> Array:
        raise NotImplementedError

    def random(self, rng: np.random.Generator, size: Any) -> Array:
        raise NotImplementedError

    def pymc(self, name: str, **options: Any) -> Any:
        import pymc as pm

        return getattr(pm, type(self).__name__)(name, *astuple(self), **options)


@dataclass(frozen=True, repr=False)
class Normal(LocationScale):
    """A normal prior for a coefficient. Under softmax, `loc` may hold a number for each category."""

    loc: Any
    scale: float

    @property
    def t(self) -> tuple[float, Any, float]:
        return np.inf, self.loc, self.scale


@dataclass(frozen=True, repr=False)
class StudentT(LocationScale):
    """A Student t prior for a coefficient."""

    df: float
    loc: Any
    scale: float

    @property
    def t(self) -> tuple[float, Any, float]:
        return self.df, self.loc, self.scale


@dataclass(frozen=True, repr=False)
class Cauchy(LocationScale):
    """A Cauchy prior for a coefficient."""

    loc: Any
    scale: float

    @property
    def t(self) -> tuple[float, Any, float]:
        return 1.0, self.loc, self.scale


@dataclass(frozen=True, repr=False)
class Flat(LocationScale, Positive):
    """The improper uniform prior, for a coefficient or a positive parameter."""

    @property
    def t(self) -> tuple[float, Any, float]:
        return np.inf, 0.0, np.inf

    @property
    def log_mode(self) -> float:
        return np.inf

    def log_density(self, u: Array) -> Array:
        return u

    def gradient(self, u: Array) -> Array:
        return np.ones_like(u)

    def pymc(self, name: str, **options: Any) -> Any:
        import pymc as pm

        return pm.HalfFlat(name, **options)


@dataclass(frozen=True, repr=False)
class Exponential(Positive):
    """An exponential prior, with mean 1/rate."""

    rate: float

    @property
    def log_mode(self) -> float:
        return -np.log(self.rate)

    def log_density(self, u: Array) -> Array:
        return u - self.rate * np.exp(u)

    def gradient(self, u: Array) -> Array:
        return 1 - self.rate * np.exp(u)

    def random(self, rng: np.random.Generator, size: Any) -> Array:
        return rng.exponential(1 / self.rate, size)


@dataclass(frozen=True, repr=False)
class HalfNormal(Positive):
    """The size of a normal variable with mean zero."""

    scale: float

    @property
    def log_mode(self) -> float:
        return np.log(self.scale)

    def log_density(self, u: Array) -> Array:
        return u - 0.5 * (np.exp(u) / self.scale) ** 2

    def gradient(self, u: Array) -> Array:
        return 1 - (np.exp(u) / self.scale) ** 2

    def random(self, rng: np.random.Generator, size: Any) -> Array:
        return np.abs(rng.normal(0, self.scale, size))


@dataclass(frozen=True, repr=False)
class HalfStudentT(Positive):
    """The size of a Student t variable centred on zero."""

    df: float
    scale: float

    @property
    def log_mode(self) -> float:
        return np.log(self.scale)

    def log_density(self, u: Array) -> Array:
        return u - 0.5 * (self.df + 1) * np.logaddexp(0, 2 * u - np.log(self.df * self.scale**2))

    def gradient(self, u: Array) -> Array:
        return 1 - (self.df + 1) * special.expit(2 * u - np.log(self.df * self.scale**2))

    def random(self, rng: np.random.Generator, size: Any) -> Array:
        return self.scale * np.abs(rng.standard_t(self.df, size))


@dataclass(frozen=True, repr=False)
class HalfCauchy(Positive):
    """The size of a Cauchy variable centred on zero."""

    scale: float

    @property
    def log_mode(self) -> float:
        return np.log(self.scale)

    def log_density(self, u: Array) -> Array:
        return HalfStudentT(1, self.scale).log_density(u)

    def gradient(self, u: Array) -> Array:
        return HalfStudentT(1, self.scale).gradient(u)

    def random(self, rng: np.random.Generator, size: Any) -> Array:
        return HalfStudentT(1, self.scale).random(rng, size)


@dataclass(frozen=True, repr=False)
class Gamma(Positive):
    """A gamma prior, with mean shape/rate."""

    shape: float
    rate: float

    @property
    def log_mode(self) -> float:
        return np.log(self.shape / self.rate)

    def log_density(self, u: Array) -> Array:
        return self.shape * u - self.rate * np.exp(u)

    def gradient(self, u: Array) -> Array:
        return self.shape - self.rate * np.exp(u)

    def random(self, rng: np.random.Generator, size: Any) -> Array:
        return rng.gamma(self.shape, 1 / self.rate, size)


@dataclass(frozen=True, repr=False)
class InverseGamma(Positive):
    """The reciprocal of a Gamma(shape, scale) variable."""

    shape: float
    scale: float

    @property
    def log_mode(self) -> float:
        return np.log(self.scale / self.shape)

    def log_density(self, u: Array) -> Array:
        return -self.shape * u - self.scale * np.exp(-u)

    def gradient(self, u: Array) -> Array:
        return -self.shape + self.scale * np.exp(-u)

    def random(self, rng: np.random.Generator, size: Any) -> Array:
        return self.scale / rng.gamma(self.shape, 1, size)


@dataclass(frozen=True, repr=False)
class LogNormal(Positive):
    """A variable whose log is Normal(loc, scale)."""

    loc: float
    scale: float

    @property
    def log_mode(self) -> float:
        return self.loc

    def log_density(self, u: Array) -> Array:
        return -0.5 * ((u - self.loc) / self.scale) ** 2

    def gradient(self, u: Array) -> Array:
        return (self.loc - u) / self.scale**2

    def random(self, rng: np.random.Generator, size: Any) -> Array:
        return rng.lognormal(self.loc, self.scale, size)


@dataclass(frozen=True, repr=False)
class ExponentialCV(Positive):
    """The default for `shape`: the coefficient of variation √(unit/shape) is Exponential(rate)."""

    rate: float
    unit: float = 1.0

    @property
    def log_mode(self) -> float:
        return np.log(self.unit * self.rate**2)

    def log_density(self, u: Array) -> Array:
        return -0.5 * u - self.rate * np.sqrt(self.unit) * np.exp(-0.5 * u)

    def gradient(self, u: Array) -> Array:
        return -0.5 + 0.5 * self.rate * np.sqrt(self.unit) * np.exp(-0.5 * u)

    def random(self, rng: np.random.Generator, size: Any) -> Array:
        return self.unit / rng.exponential(1 / self.rate, size) ** 2

    def pymc(self, name: str, **options: Any) -> Any:
        import pymc as pm

        # 1/shape = cv²/unit, and the square of an exponential variable is Weibull(1/2).
        return pm.CustomDist(
            name,
            1 / (self.unit * self.rate**2),
            dist=lambda scale, size: 1 / pm.Weibull.dist(0.5, scale, size=size),
            support_point=lambda shape, size, scale: pm.math.ones_like(shape) / scale,
            default_transform=pm.distributions.transforms.log,
            **options,
        )


class Bounded(Positive):
    """A prior for a parameter between two limits. Its x is the odds (value − lower) / (upper − value)."""

    @property
    def limits(self) -> tuple[float, float]:
        return 0, 1

    @property
    def _powers(self) -> tuple[float, float]:
        return 1, 1

    @property
    def log_mode(self) -> float:
        return np.log(np.divide(*self._powers))

    def log_density(self, u: Array) -> Array:
        return self._powers[0] * special.log_expit(u) + self._powers[1] * special.log_expit(-u)

    def gradient(self, u: Array) -> Array:
        return self._powers[0] - sum(self._powers) * special.expit(u)

    def random(self, rng: np.random.Generator, size: Any) -> Array:
        return rng.gamma(self._powers[0], 1, size) / rng.gamma(self._powers[1], 1, size)


@dataclass(frozen=True, repr=False)
class Beta(Bounded):
    """A beta prior for a probability, such as `zero`, with mean a/(a + b)."""

    a: float
    b: float

    @property
    def _powers(self) -> tuple[float, float]:
        return self.a, self.b


@dataclass(frozen=True, repr=False)
class Uniform(Bounded):
    """A uniform prior for one of a family's extra parameters. Its limits hold for `mle()` too."""

    lower: float
    upper: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.lower < self.upper:
            raise InputError(
                f"Uniform's lower must be under its upper, and they are {self.lower:g} and {self.upper:g}."
            )

    @property
    def limits(self) -> tuple[float, float]:
        return self.lower, self.upper


@dataclass(frozen=True, repr=False)
class Dirichlet(Prior):
    """The default for cutpoints: every way of sharing out the classes is equally likely."""

    def __format__(self, spec: str) -> str:
        return "Dirichlet(1, ..., 1)"


@dataclass(frozen=True, repr=False)
class Fixed(Prior):
    """A known value for a positive parameter, which is then not sampled."""

    value: float


@dataclass(frozen=True, repr=False)
class LKJ(Prior):
    """A prior for a correlation matrix, proportional to its determinant to the power eta − 1."""

    eta: float
