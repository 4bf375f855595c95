"""θ's own density under correlated errors, with the coefficients integrated out exactly, as in `collapsed.py`.

The coefficients' precision H, its product r with their mean, and the residuals' sum of squares at the origin are all
linear in the weights of the errors and of the priors. So one matrix product gives them for thousands of values of θ.
"""

import numpy as np

from ...classical.generalised import GeneralisedLeastSquares
from ...classical.marginal import Mode
from ...classical.working import WorkingModel
from ...compute.arrays import Array, finite_or_impossible
from ...compute.compiling import compiled
from ...compute.lanes import LANES, packed, unpacked
from ...compute.threads import in_batches
from ...linalg.cholesky import Pattern, factorise, solve_lower, solve_upper
from ...linalg.grams import for_products
from ...linalg.plan import Plan
from ...posterior.density import Posterior

NUMBERS_AT_ONCE = 100_000  # entries and weights of a batch, which a core's cache can hold
LEAST_BATCH = 4 * LANES


class CollapsedErrors:
    bounded = False

    def __init__(self, posterior: Posterior, mode: Mode) -> None:
        from scipy import sparse

        likelihood, structure, size = posterior.likelihood, posterior.structure, posterior.size
        assert isinstance(likelihood, GeneralisedLeastSquares)
        assert structure.exact is not None
        model = WorkingModel.about(posterior, mode.theta, posterior.origin_for(mode.b))
        self._posterior, self._likelihood, self._origin, self._basis = (
            posterior,
            likelihood,
            model.origin,
            model.precision.basis,
        )

        # The columns in the coordinates w, beside the residuals at the origin.
        common = np.zeros((likelihood.n_rows, posterior.n_common))
        common[:, structure.common.active] = likelihood.X @ self._basis.to_gamma
        at_origin = likelihood.X @ posterior.to_gamma @ posterior.split(model.origin)[0]
        grams = likelihood.grams_of(common, likelihood.target - at_origin)
        in_H = grams.right < size
        left, right = np.append(grams.left[in_H], structure.left), np.append(grams.right[in_H], structure.right)
        plan = Plan.of(left, right, structure.exact.plan.order)
        assert plan is not None

        # A row for each weight, and a last one for the fixed priors. The columns are H's entries, r, and the squares.
        self._plan, width = plan, plan.n_entries + size + 1
        slots = plan.n_entries + np.append(plan.positions, size)[grams.left]
        slots[in_H] = plan.slots(grams.left[in_H], grams.right[in_H])
        of_errors, penalties = grams.by_weight.tocoo(), structure.penalties
        fixed = np.bincount(plan.slots(structure.left, structure.right), model.precision.of_fixed_priors, width)
        fixed[plan.n_entries : -1] = self._basis.in_w(model.prior_gradient[None])[0, plan.order]
        of_priors = penalties.values, (penalties.which, plan.slots(penalties.left, penalties.right))
        parts = [
            sparse.csr_array((of_errors.data, (of_errors.row, slots[of_errors.col])), (of_errors.shape[0], width)),
            sparse.csr_array(of_priors, (penalties.which.max(initial=-1) + 1, width)),
            sparse.csr_array(fixed[None]),
        ]
        self._matrix = for_products(sparse.vstack(parts, format="csr"))
        self._batch = max(NUMBERS_AT_ONCE // sum(self._matrix.shape), LEAST_BATCH)
        self.dim, self.cost = posterior.layout.n_theta, plan.cost_in_a_pack + likelihood.cost

    def _factored(self, theta: Array) -> tuple[Array, Array, Array]:
        """In packs, H's factor L and L⁻¹r; and the log density of θ but for their part."""
        layout, plan = self._posterior.layout, self._plan
        of_errors, of_priors = self._likelihood.weights(layout.extra_values(theta)), layout.penalty.weights(theta)
        values = np.hstack([of_errors.values, of_priors.values, np.ones((len(theta), 1))]) @ self._matrix
        L, centre = packed(values[:, : plan.n_entries]), packed(values[:, plan.n_entries : -1])
        _factor_each(plan.pattern, L, centre)
        return (
            L,
            centre,
            of_errors.log_volume + of_priors.log_volume + layout.theta_log_prior(theta) - values[:, -1] / 2,
        )

    def log_density(self, points: Array) -> Array:
        def of_batch(theta: Array) -> Array:
            L, centre, rest = self._factored(theta)
            gain = centre**2 / 2 + np.log(L[:, self._plan.diagonal])  # L has the reciprocals of its diagonal.
            return rest + gain.sum(axis=1).ravel()[: len(theta)]

        return finite_or_impossible(in_batches(of_batch, points, self._batch))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        raise TypeError("It is for the independence sampler, which needs no gradient.")

    def with_coefficients(self, theta: Array, rng: np.random.Generator) -> Array:
        """The posterior's own points, with the coefficients drawn directly."""
        key = rng.integers(2**63)  # each batch has a stream of its own, so that threads change no draw

        def of_batch(rows: Array) -> Array:
            L, x, _ = self._factored(theta[rows])
            x += np.random.default_rng([key, rows[0]]).standard_normal(x.shape)
            _solve_each(self._plan.pattern, L, x)
            w = unpacked(x, len(rows))[:, self._plan.positions]
            return self._posterior.points(theta[rows], self._origin + self._basis.b(w))

        return in_batches(of_batch, np.arange(len(theta)), self._batch)


@compiled
def _factor_each(pattern: Pattern, entries: Array, vectors: Array) -> None:
    for pack in range(len(entries)):
        factorise(pattern, entries[pack], vectors.shape[1])
        solve_lower(pattern, entries[pack], vectors[pack], 0, vectors.shape[1])


@compiled
def _solve_each(pattern: Pattern, entries: Array, vectors: Array) -> None:
    for pack in range(len(entries)):
        solve_upper(pattern, entries[pack], vectors[pack], 0, vectors.shape[1])
