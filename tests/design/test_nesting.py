"""`%in%` gives the terms that R's `terms()` does."""

import pytest

from bayesglm.design.formula import term_label
from bayesglm.design.parsing import parse_for


def terms(right):
    return [term_label(term) for term in parse_for(None, f"y ~ 0 + {right}", list("yabc"), (), ()).terms]


@pytest.mark.parametrize(
    ("right", "in_r"),
    [
        ("b %in% a", "b:a"),
        ("a + b %in% a", "a a:b"),
        ("(b + c) %in% a", "b:a c:a"),
        ("c %in% (a + b)", "c:a:b"),
        ("a*b %in% c", "a b:c a:b:c"),
        ("a %in% b*c", "c a:b a:b:c"),
        ("a/b %in% c", "a a:b:c"),
        ("a %in% b:c", "a:b:c"),
        ("(a + b)^2 %in% c", "a:c b:c a:b:c"),
        ("a %in% b %in% c", "a:b:c"),
    ],
)
def test_terms_are_those_of_r(right, in_r):
    assert [set(term.split(":")) for term in terms(right)] == [set(term.split(":")) for term in in_r.split()]
