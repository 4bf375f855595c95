"""Each line of ours in the manual's translations, against the numbers that R gave for the line beside it."""

import json

import numpy as np
import pytest

from tools.translation_cases import CASES
from tools.translations import PAGE, RECORD, in_ours, tables

# A posterior under weak priors is near the classical answer and about as wide, but is not the same thing.
MOST_SHIFT, MOST_LOG_RATIO = 0.4, 0.2


@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.key)
def test_both_sides_agree(case):
    (estimates, errors), (medians, sds) = np.array(json.loads(RECORD.read_text())[case.key]), in_ours(case)
    assert medians.shape == estimates.shape
    assert np.abs((medians - estimates) / errors).max() < MOST_SHIFT
    assert np.abs(np.log(sds / errors)).max() < MOST_LOG_RATIO


def test_the_page_shows_the_lines_that_are_run():
    assert tables() in PAGE.read_text()
