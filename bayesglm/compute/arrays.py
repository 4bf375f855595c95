"""The array type that the package's functions pass around."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
