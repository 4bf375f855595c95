"""The independence sampler's proposal: a multivariate t at each mode, with a heavy-tailed safety net."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, softmax

from ..compute.arrays import Array
from .base import Whitening, matrix_power

# A small share of proposals comes from a much wider t. It bounds the importance ratios where the posterior's
# tails are a little heavier than the main t's, and exposes them where they are much heavier.
NET_SHARE, NET_DF, NET_WIDTH = 0.03, 3.0, 1.5


def _log_t(radius2: Array, df: float, width: float, d: int) -> Array:
    constant = gammaln((df + d) / 2) - gammaln(df / 2) - d / 2 * np.log(df * np.pi * width**2)
    return constant - (df + d) / 2 * np.log1p(radius2 / (df * width**2))


@dataclass(frozen=True)
class Proposal:
    whitenings: list[Whitening]
    shares: Array
    df: float
    width: float = 1.0

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        net = rng.random(count) < NET_SHARE
        df, width = np.where(net, NET_DF, self.df), np.where(net, NET_WIDTH, self.width)
        z = rng.standard_normal((count, len(self.whitenings[0].centre)))
        z *= (width * np.sqrt(df / rng.chisquare(df)))[:, None]
        if len(self.whitenings) == 1:
            return self.whitenings[0].points(z)
        chosen = rng.choice(len(self.whitenings), count, p=self.shares)
        return np.stack([whitening.points(z) for whitening in self.whitenings])[chosen, np.arange(count)]

    def _radii(self, points: Array) -> tuple[Array, Array]:
        """Squared distances from each whitening's centre, and the log of its share over its volume."""
        radius2 = np.array([np.sum(whitening.whiten(points) ** 2, axis=1) for whitening in self.whitenings])
        volumes = [np.linalg.slogdet(whitening.scale)[1] for whitening in self.whitenings]
        return radius2, (np.log(self.shares) - volumes)[:, None]

    def _by_whitening(self, radius2: Array, heights: Array) -> Array:
        d = len(self.whitenings[0].centre)
        main = np.log1p(-NET_SHARE) + _log_t(radius2, self.df, self.width, d)
        return heights + np.logaddexp(main, np.log(NET_SHARE) + _log_t(radius2, NET_DF, NET_WIDTH, d))

    def log_density(self, points: Array) -> Array:
        return np.logaddexp.reduce(self._by_whitening(*self._radii(points)))

    def with_best_tails(self, points: Array, values: Array, ratios: Array) -> "Proposal":
        """The degrees of freedom and width under which a pilot's importance ratios would vary least."""
        d, radii = points.shape[1], self._radii(points)

        def second_moment(candidate: Proposal) -> float:
            return np.logaddexp.reduce(ratios + values - np.logaddexp.reduce(candidate._by_whitening(*radii)))

        shapes = [(df, width) for df in (5, 10 + 3 * d, 40 + 20 * d) for width in (0.9, 1, 1 + 0.3 / np.sqrt(d))]
        return min((replace(self, df=df, width=width) for df, width in shapes), key=second_moment)

    def refitted(self, points: Array, ratios: Array) -> "Proposal":
        """Match each whitening's mean and covariance to its part of the weighted pilot."""
        d = points.shape[1]
        power = 1.0  # flatten the weights until enough points share them
        while effective_count(power * ratios) < min(10 * d + 20, np.isfinite(ratios).sum() / 4) and power > 1e-9:
            power /= 2
        weights = softmax(power * ratios) * softmax(self._by_whitening(*self._radii(points)), axis=0)
        whitenings = []
        for whitening, w in zip(self.whitenings, weights + 1e-300, strict=True):
            z, w = whitening.whiten(points), w / w.sum()
            trust = 1 / (1 + 2 * d * np.sum(w**2))  # the old whitening counts as 2d points
            mean = trust * (w @ z)
            covariance = trust * ((z - mean).T * w) @ (z - mean) + (1 - trust) * np.eye(d)
            whitenings.append(whitening.within(mean, matrix_power(covariance, 0.5)))
        shares = weights.sum(axis=1) + 0.05
        return replace(self, whitenings=whitenings, shares=shares / shares.sum())

    def with_patch(self, points: Array, ratios: Array) -> "Proposal":
        """Add a whitening where the pilot's ratios are largest: the part of the posterior that is covered worst."""
        patch = Whitening(softmax(2 * ratios) @ points, self.whitenings[0].scale)
        return replace(self, whitenings=[*self.whitenings, patch], shares=np.append(0.8 * self.shares, 0.2))


def effective_count(ratios: Array) -> float:
    return float(1 / np.sum(softmax(ratios) ** 2))
