"""Copies of a family that keep its state. The original may be the user's, so it is never changed."""

import copy
import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from ..compute.caches import uncached

if TYPE_CHECKING:
    from .general import General
    from .links import Link


def changed[F](family: F, **attributes: Any) -> F:
    """A shallow copy with some attributes replaced, and without what its cached properties had worked out."""
    twin = copy.copy(family)
    for name in vars(twin).keys() - uncached(twin).keys():
        del vars(twin)[name]
    vars(twin).update(attributes)
    return twin


def relinked(family: "General", link: "str | Link") -> "General":
    """A copy with another link.

    A constructor may check the link, or work out attributes from it. So it is called again with the arguments that
    it had, once with each link. What differs between the two comes from the link; the rest is the instance's own.
    """
    before, after = _constructed(family, family._new_link), _constructed(family, link)
    own = uncached(family)
    from_link = {name: value for name, value in after.items() if name not in own or not _same(value, before.get(name))}
    return changed(family, **from_link | {"link": family._checked_link(link)})


def _constructed(family: "General", link: "str | Link | None") -> dict[str, Any]:
    """The attributes that the constructor makes under a link. None stands for the link that it was first given."""
    cls, (args, kwargs) = type(family), family._arguments
    twin = cls.__new__(cls, *args, **kwargs)
    twin._new_link = link  # `General.__init__` takes this, whatever the constructor passes on to it.
    call = inspect.signature(cls.__init__).bind(twin, *args, **kwargs)
    if link is not None and "link" in call.signature.parameters:
        call.arguments["link"] = link
    cls.__init__(*call.args, **call.kwargs)
    return uncached(twin)


def _same(a: Any, b: Any) -> bool:
    try:
        return a is b or np.array_equal(a, b)
    except (TypeError, ValueError):
        return False
