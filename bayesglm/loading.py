"""Opening a saved fit."""

from dataclasses import replace
from typing import Any

from .compute.blocks import Blocks
from .compute.threads import numerics
from .design.regression import Design
from .errors import InputError
from .fit import Fit
from .generative.description import read_classifier
from .generative.fit import fit_of
from .posterior.specification import specify
from .storage import file
from .storage.model import read_model


@numerics()
def load(path: file.PathLike, *, functions: Any = None, family: Any = None, link: Any = None) -> Any:
    """Open a fit that `save` wrote. No code in the file is run.

    A file holds only the names of your own `functions`, `family` or `link`, so give them again here.
    """
    try:
        saved = file.read(path)
        if saved.model["kind"] != "glm":
            return fit_of(read_classifier(saved, functions), saved.frame, saved.idata)
        description = read_model(saved, functions, family, link)
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{str(path)!r} is damaged: its description of the model is not valid ({error!r}).") from error
    spec = None
    if saved.frame is not None:
        design = Design(description.regression, Blocks([saved.frame]), description.n_rows, description.n_dropped)
        spec = specify(design, description.layout)
        description = replace(description, prior_only=spec.description.prior_only)  # which an older file lacks
    return Fit(description, spec, saved.idata)
