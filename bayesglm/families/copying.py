"""Copies of a family that keep its state. The original may be the user's, so it is never changed."""

import copy
import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from ..compute.caches import uncached

if TYPE_CHECKING:
    from .base import Family
    from .links import Link


def changed[F](family: F, **attributes: Any) -> F:
    """A shallow copy with some attributes replaced, and without what its cached properties had worked out."""
    twin = copy.copy(family)
    for name in vars(twin).keys() - uncached(twin).keys():
        del vars(twin)[name]
    vars(twin).update(attributes)
    return twin


def relinked(family: "Family", link: "str | Link") -> "Family":
    """A copy with another link.

    A constructor may check the link, or work out attributes from it. So it is called again with the arguments that
    it had, once with each link. What differs between the two comes from the link; the rest is the instance's own.
    """
    after = _rebuilt(family, link)
    if after is None:
        return changed(family, link=family._checked_link(link))
    args, kwargs = family._arguments
    before, own = vars(type(family)(*args, **kwargs)), vars(changed(family))
    from_link = {
        name: value for name, value in vars(after).items() if name not in own or not _same(value, before.get(name))
    }
    return changed(family, **from_link | {"link": after.link, "_arguments": after._arguments})


def _rebuilt(family: "Family", link: "str | Link") -> "Family | None":
    """A new instance from the same arguments but for the link, or None if the constructor takes no link."""
    cls, (args, kwargs) = type(family), family._arguments
    signature = inspect.signature(cls.__init__)
    named = [name for name in signature.parameters if "link" in name]
    try:
        if named:
            call = signature.bind(family, *args, **kwargs)
            call.arguments["link" if "link" in named else named[0]] = link
            return cls(*call.args[1:], **call.kwargs)
        if args and (args[0] is family.link or _same(args[0], family.link.name)):
            return cls(link, *args[1:], **kwargs)
        return cls(*args, **kwargs | {"link": link})  # It may pass its keywords on.
    except TypeError:
        return None


def _same(a: Any, b: Any) -> bool:
    try:
        return a is b or np.array_equal(a, b)
    except (TypeError, ValueError):
        return False
