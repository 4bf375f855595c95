"""Refusing a number of draws that makes no sense, or that memory could not hold."""

from ..compute.limits import check_memory
from ..errors import check_count
from .choice import CHAINS
from .run import LEAST_DRAWS_PER_CHAIN

COPIES = 6  # of the draws at the peak: the sampler's, the named variables, and the diagnostics' ranks and transforms
STATISTICS = 2  # numbers that a sampler keeps beside each draw


def check_draws(draws: int | None, chains: int | None, parameters: int) -> None:
    """None stands for the default, and counts as the least that it can be."""
    for option, value in (("draws", draws), ("chains", chains)):
        if value is not None:
            check_count(option, value, 1)
    if draws is None and chains is None:
        return
    total = int(draws or LEAST_DRAWS_PER_CHAIN) * int(chains or CHAINS)
    check_memory(
        8 * COPIES * total * (int(parameters) + STATISTICS),
        f"{total:,} draws of {parameters:,} parameters",
        "Ask for fewer draws or chains: a few thousand draws in all are enough for most purposes.",
    )
