"""What build.py takes from codings.py and sizes.py."""

from .codings import learn_codings
from .sizes import checked_encoder

__all__ = ["checked_encoder", "learn_codings"]
