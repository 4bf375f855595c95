"""Refusing a number of draws that makes no sense, that memory could not hold, or that nobody could wait for."""

from ..compute.limits import check_memory
from ..errors import InputError, check_count
from .route import CHAINS
from .run import LEAST_DRAWS_PER_CHAIN

COPIES = 6  # of the draws at the peak: the sampler's, the named variables, and the diagnostics' ranks and transforms
STATISTICS = 2  # numbers that a sampler keeps beside each draw
MOST_CHAINS = 1000  # Each chain is started and tuned apart, however short it is, and R-hat gains nothing from more.
MOST_IN_ALL = 10**7  # draws, whose Monte Carlo error is then under a thousandth of an sd
REMEDY = "Ask for fewer draws or chains: a few thousand draws in all are enough for most purposes."


def check_draws(draws: int | None, chains: int | None, parameters: int) -> None:
    """None stands for the default, and counts as the least that it can be."""
    for option, value in (("draws", draws), ("chains", chains)):
        if value is not None:
            check_count(option, value, 1)
    if draws is None and chains is None:
        return
    if chains is not None and chains > MOST_CHAINS:
        raise InputError(f"chains= may be at most {MOST_CHAINS:,}. {REMEDY}")
    total = int(draws or LEAST_DRAWS_PER_CHAIN) * int(chains or CHAINS)
    if total > MOST_IN_ALL:
        raise InputError(f"draws= times the number of chains may be at most {MOST_IN_ALL:,}. {REMEDY}")
    needed = 8 * COPIES * total * (int(parameters) + STATISTICS)
    check_memory(needed, f"{total:,} draws of {parameters:,} parameters", REMEDY)
