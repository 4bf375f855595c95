"""Opening a saved fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from .compute.blocks import Blocks
from .compute.threads import numerics
from .design.cohort import Cohort
from .design.lifetimes import learn_cohort
from .design.regression import Design, Regression
from .errors import InputError
from .fit import Fit
from .generative.description import read_classifier
from .generative.fit import fit_of
from .posterior.specification import specify
from .results.labels import column_beside
from .storage import file
from .storage.completions import read_completions
from .storage.model import read_model


@numerics()
def load(
    path: file.PathLike, *, functions: Any = None, family: Any = None, link: Any = None, subject: Any = None
) -> Any:
    """Open a fit that `save` wrote. No code in the file is run.

    A file holds only the names of your own `functions`, `family` or `link`, so give them again here. `subject`
    is for a fit of start-stop rows that was made without one: the column's values, such as `data["id"]`, or False.
    """
    try:
        saved = file.read(path)
        if saved.model["kind"] != "glm":
            return fit_of(read_classifier(saved, functions), saved.frame, saved.idata)
        description = read_model(saved, functions, family, link)
        if subject is not None:
            saved = _with_subjects(saved, description.regression, subject)
            description = read_model(saved, functions, family, link)
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{str(path)!r} is damaged: its description of the model is not valid ({error!r}).") from error
    spec = None
    if saved.frame is not None:
        design = Design(description.regression, Blocks([saved.frame]), description.n_rows, description.n_dropped)
        if description.imputation:
            completions = read_completions(saved.model["completions"], saved.arrays, saved.frame)
            design = replace(design, imputation=description.imputation, completions=completions)
        spec = specify(design, description.layout)
        description = replace(description, prior_only=spec.description.prior_only)  # which an older file lacks
    return Fit(description, spec, saved.idata)


def _with_subjects(saved: file.Saved, regression: Regression, subject: Any) -> file.Saved:
    """The saved fit with the subjects that the user gives. They do not move the posterior."""
    frame = saved.frame
    if subject is False:
        cohort = Cohort(False)
    else:
        if frame is None:
            raise InputError("This fit was saved without its rows, so they can have no subjects. Fit the model again.")
        values = column_beside(frame, subject, "subject")
        name = values.name if isinstance(values.name, str) else "subject"
        while name in frame and not np.array_equal(frame[name], values):
            name += "_"
        frame, cohort = frame.assign(**{name: values}), Cohort(name)
    if frame is not None:
        cohort = learn_cohort(replace(regression, cohort=cohort), Blocks([frame]))
    described = saved.model["cohort"] | {"subject": cohort.subject, "changing": cohort.changing}
    return replace(saved, model=saved.model | {"cohort": described}, frame=frame)
