"""A whitening for very many coordinates, of which all but the first few are nearly independent given θ.

The first few, which begin with θ's coordinates y, have a whitening of their own. Each of the rest is

    shift + slopes · y + spread × exp(growth · (y − origin)) × z.

Those regressions mend what a working model leaves out. Every effect moves when the cutpoints move, for one. And where
levels have one or two binary rows, a larger sd leaves their rows less information, and so all of them more spread.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from ...compute.arrays import Array
from .whitening import Whitening

MOST_SPREAD_CHANGE = 2.0  # in one refit, since a few huge gradients say little of the bulk
LEAST_DRAWS_PER_SLOPE = 10
CORRELATED = 2  # Neighbouring draws are correlated, so an estimate has about twice the variance that it seems to.
LEAST_GROWING = 100  # coordinates in a term. With fewer, their growth hardly holds θ back.
CLEAR = 9  # times its sampling variance, which the square of a growth must be for it to count


@dataclass(frozen=True)
class Sheared(Whitening):
    """`centre` and `scale` are for the first few coordinates. `whiten_gradient` takes no account of any growth."""

    origin: Array
    shift: Array
    slopes: Array  # (y, the rest)
    spreads: Array
    growth: Array  # (y, terms), since a term's coordinates share it
    term_of: Array  # for each of the rest

    @classmethod
    def upright(cls, leading: Whitening, dim: int) -> "Sheared":
        """Under which the rest are white already."""
        zeros = np.zeros(dim - len(leading.centre))
        no_slopes, no_growth = np.zeros((0, len(zeros))), np.zeros((0, 1))
        return cls(
            leading.centre, leading.scale, np.zeros(0), zeros, no_slopes, zeros + 1, no_growth, zeros.astype(int)
        )

    @classmethod
    def following(cls, of_theta: Whitening, slopes: Array, count: int, term_of: Array) -> "Sheared":
        """Under which u is white about a regression on y. So many of its coordinates are among the first few."""
        (of_leading, of_rest), origin = np.hsplit(slopes, [count]), of_theta.centre
        scale = block_diag(of_theta.scale, np.eye(count))
        scale[len(slopes) :, : len(slopes)] = of_leading.T @ of_theta.scale
        centre, growth = np.append(origin, np.zeros(count)), np.zeros((len(slopes), term_of.max(initial=0) + 1))
        return cls(
            centre, scale, origin, -origin @ of_rest, of_rest, np.ones(of_rest.shape[1]), growth, term_of[count:]
        )

    def _split(self, values: Array) -> tuple[Array, Array]:
        return values[..., : len(self.centre)], values[..., len(self.centre) :]

    def _y(self, z: Array) -> Array:
        return super().points(self._split(z)[0])[..., : len(self.origin)]

    def _means(self, y: Array) -> Array:
        return self.shift + y @ self.slopes

    def _spreads(self, y: Array) -> Array:
        if not self.growth.any():
            return self.spreads
        return self.spreads * np.exp((y - self.origin) @ self.growth).take(self.term_of, axis=-1)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.term_of, minlength=self.growth.shape[1])

    def points(self, z: Array) -> Array:
        points, y = np.empty(z.shape), self._y(z)
        (leading, rest), (of_leading, of_rest) = self._split(points), self._split(z)
        leading[...] = super().points(of_leading)
        np.multiply(self._spreads(y), of_rest, out=rest)
        rest += self._means(y)
        return points

    def whiten(self, points: Array) -> Array:
        (leading, rest), y = self._split(points), points[..., : len(self.origin)]
        return np.concatenate([super().whiten(leading), (rest - self._means(y)) / self._spreads(y)], axis=-1)

    def log_jacobian(self, z: Array) -> Array:
        return self.log_jacobian_at(self._y(z))

    def log_jacobian_at(self, points: Array) -> Array:
        return (points[..., : len(self.origin)] - self.origin) @ self.growth @ self.sizes

    @property
    def log_volume(self) -> float:
        return super().log_volume + np.log(self.spreads).sum()

    def whiten_gradient(self, gradient: Array) -> Array:
        in_leading, in_rest = self._split(gradient)
        in_leading = super().whiten_gradient(in_leading) + self._from_y(in_rest @ self.slopes.T)
        return np.concatenate([in_leading, in_rest * self.spreads], axis=-1)

    def chain_rule(self, z: Array, gradient: Array) -> Array:
        in_z = self.whiten_gradient(gradient)
        if self.growth.any():
            in_leading, in_rest = self._split(in_z)
            in_rest *= self._spreads(self._y(z)) / self.spreads
            in_leading += self._from_y(self._in_log_spreads(self._split(z)[1], in_rest) @ self.growth.T)
        return in_z

    def _from_y(self, in_y: Array) -> Array:
        """A gradient in y, as one in the first few of z."""
        return in_y @ self.scale[: len(self.origin)]

    def _in_log_spreads(self, rest: Array, in_rest: Array) -> Array:
        """The gradient in the log of a factor on each term's spreads, with its Jacobian."""
        return (rest * in_rest + 1) @ (self.term_of[:, None] == np.arange(self.growth.shape[1]))

    # Refitting, to draws and their gradients in z.

    def with_rest_refitted(self, z: Array, gradient: Array) -> tuple["Sheared", Array]:
        """Also return the gradients in the first few coordinates, as they now become.

        If a coordinate were normal, z + variance × gradient would be its mean given y, with no noise at all. So that is
        regressed on y. What the regressions find is shrunk by James and Stein's rule, for the noise that there is.
        """
        rest, (in_leading, in_rest) = self._split(z)[1], self._split(gradient)
        if not rest.size or len(z) < LEAST_DRAWS_PER_SLOPE * (1 + len(self.origin)):
            return self, in_leading
        log_variances = _shrunk(np.log(rest.var(axis=0) / in_rest.var(axis=0)) / 2, _log_variance_noise(rest, in_rest))
        variances = np.clip(np.exp(log_variances), MOST_SPREAD_CHANGE**-2, MOST_SPREAD_CHANGE**2)

        Q, R = np.linalg.qr(np.column_stack([np.ones(len(z)), self._y(z)]))
        means = rest + variances * in_rest
        along = Q.T @ means
        noise = (np.vdot(means, means) - np.vdot(along, along)) / rest.shape[1] / (len(z) - len(R))
        if not np.isfinite(noise + R.sum()):
            return self, in_leading
        fitted = np.linalg.lstsq(R, np.array([_shrunk(own, noise) for own in along]))[0]
        in_leading = in_leading + self._from_y(in_rest @ fitted[1:].T)

        in_log_spreads = self._in_log_spreads(rest, in_rest)
        growth = self._best_growth(in_log_spreads, in_leading)
        refitted = replace(
            self,
            shift=self.shift + self.spreads * fitted[0],
            slopes=self.slopes + self.spreads * fitted[1:],
            spreads=self.spreads * np.sqrt(variances),
            growth=self.growth + growth,
        )
        return refitted, in_leading + self._from_y(in_log_spreads @ growth.T)

    def _best_growth(self, in_log_spreads: Array, in_leading: Array) -> Array:
        """The further growth under which y's gradient would vary least, so that the rest hold it back least."""
        growth, large = np.zeros(self.growth.shape), self.sizes >= LEAST_GROWING
        in_y = np.linalg.solve(self.scale.T, in_leading.T).T[:, : len(self.origin)]
        given, in_y = in_log_spreads[:, large] - in_log_spreads[:, large].mean(axis=0), in_y - in_y.mean(axis=0)
        inverse = np.linalg.pinv(given)
        slopes = inverse @ in_y
        variances = CORRELATED * np.outer(np.vecdot(inverse, inverse), np.var(in_y - given @ slopes, axis=0))
        growth[:, large] = np.where(slopes**2 > CLEAR * variances, -slopes, 0).T
        return growth


def _log_variance_noise(z: Array, gradient: Array) -> float:
    """The sampling variance of the log of sd(z) / sd(gradient), which vanishes where the two are proportional."""
    z, gradient = z - z.mean(axis=0), gradient - gradient.mean(axis=0)
    parts = z**2 / np.mean(z**2, axis=0) - gradient**2 / np.mean(gradient**2, axis=0)
    return float(np.mean(parts**2) / (4 * len(z)))


def _shrunk(estimates: Array, noise: float) -> Array:
    signal = np.mean(estimates**2)
    return estimates * (1 - CORRELATED * noise / signal) if signal > CORRELATED * noise else 0 * estimates
