"""The report's sentences on how rows are related in time, space or kinship."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..design.matern import Matern
from ..design.structures import Neighbours, Pedigree
from ..terms.autoregression import Autoregression
from ..terms.errors import SerialErrors
from ..terms.layout import Layout
from ..terms.related import RelatedGroup
from ..terms.series import SeriesTerm
from ..terms.surface import SurfaceTerm
from .words import ENDS, number

HALF_LENGTH = 0.969  # the distance, in lengths, at which a Matérn 3/2 correlation is one half


def sentences(layout: Layout, posterior: xr.Dataset) -> Iterator[str]:
    if errors := layout.errors:
        call = errors.schedule.call
        whose = f"Rows of one {call.by.label}" if call.by else "Rows"
        if isinstance(errors, SerialErrors):
            (rho,) = errors.values(errors.read_theta(posterior))
            yield f"{whose} that are {errors.step:.4g} apart in {call.time.label} have a correlation of {_about(rho)}."
        else:
            yield f"Each {call.time.label} has its own spread. {whose} are correlated, as the figure shows."
        yield "The ranges above allow for that."
    for term in layout.penalised:
        if isinstance(term, SeriesTerm):
            yield _of_series(term, *term.values(term.read_theta(posterior)))
        elif isinstance(term, SurfaceTerm) and isinstance(term.smooth.basis, Matern):
            sd, length = term.values(term.read_theta(posterior))
            yield (
                f"{term.name} varies by {_about(sd)} on the model's scale. Its correlation falls to a half at a "
                f"distance of {_about(HALF_LENGTH * length)}."
            )
        elif isinstance(term, RelatedGroup):
            yield _of_relations(term, posterior)


def _of_series(term: SeriesTerm, sd: Array, rho: Array | None = None) -> str:
    time = term.series.call.time.label
    if rho is None or not isinstance(term.process, Autoregression):
        return f"The level drifts along {time}, typically by {_about(sd)} on the model's scale."
    return (
        f"The level moves up and down along {time}, typically by {_about(sd)} on the model's scale. Levels that are "
        f"{term.step:.4g} apart have a correlation of {_about(rho)}."
    )


def _of_relations(term: RelatedGroup, posterior: xr.Dataset) -> str:
    if not isinstance(term.group.structure, Neighbours):
        source = "pedigree" if isinstance(term.group.structure, Pedigree) else "covariance that was given"
        return f"The values of {term.name} are alike as far as the {source} relates them."
    (share,) = term.share.values(term.share.read_theta(posterior))
    return f"Of the variation between values of {term.name}, a share of {_about(share)} is common to neighbours."


def _about(draws: Array) -> str:
    centre, lower, upper = map(number, np.quantile(draws, ENDS))
    return f"about {centre} (95% range {lower} to {upper})"
