"""How widely the data show the linear predictor to range, where the link itself sets the default priors' scale.

Effects of a few units on the logit or log scale are large, and the defaults take most to be smaller. But an assay or a
growth curve may range over tens of units, and the defaults must then give way.
"""

import numpy as np

from ..compute.arrays import Array
from ..terms.classes import class_root
from .estimate import Estimate

ERRORS = 2.0  # by which the estimate is first drawn towards zero, since on few rows it is far too large
# A linear predictor with this sd, in the link's scale, is 0.8 of a default's sd, and is moved by under half an error.
MOST_SD = 2.0


def widening(estimate: Estimate, link_scale: float) -> float:
    """The factor by which the defaults of the mean must grow. It is 1 unless the linear predictor is steep."""
    basis, classes = estimate.likelihood.basis, estimate.layout.common.shape[0]
    of_mean, bounded = basis.parts[0], estimate.gamma - estimate.unbounded @ (estimate.gamma @ estimate.unbounded)
    if not np.isfinite(estimate.spread).all():
        return 1.0

    def slopes(gamma: Array) -> Array:
        """In the orthonormal basis, and with the classes of a softmax treated alike."""
        own = gamma.reshape(*gamma.shape[:-1], classes, basis.rank)[..., int(of_mean.intercept) : of_mean.rank]
        return (np.linalg.inv(class_root(estimate.layout.common.regression)) @ own).ravel()

    size, noise = np.linalg.norm(slopes(bounded)), np.linalg.norm(slopes(estimate.spread.T))
    sd = (size - ERRORS * noise) * basis.unit / np.sqrt(classes * basis.total_weight)
    return max(float(sd / (MOST_SD * link_scale)), 1.0)
