"""What to say when a formula is spelt as brms or glmmTMB has it."""

import re
from collections.abc import Collection

LACKING = "bayesglm does not have that model."
_SERIAL = "Give errors='ar1(time, by=id)', or in any family write ar1(time, by=id) in the formula."

# By the name of a function in a formula.
TERMS = {
    "mi": "It imputes missing values. For a predictor, write the column alone, and give missing='impute'.",
    "me": f"It is a predictor with measurement error, and {LACKING}",
    "mo": f"It is a monotonic effect, and {LACKING} C(x) gives each level an effect, in no particular order.",
    "cs": (
        "In brms it is an effect for each category: write per_class(x). In glmmTMB it is "
        "compound symmetry: write (1 | id), or (1 | id) + (1 | id:time) where a time has several rows. For a spline, "
        "write cs(x, df=4)."
    ),
    "cosy": "It is compound symmetry: write (1 | id).",
    "unstr": "Give errors='unstructured(visit, by=id)'.",
    "us": "Leave it out, since the effects of (1 + x | g) have an unstructured covariance already.",
    "diag": "Write (1 + x || g).",
    "gr": "Write the group itself, as in (1 | g), and give any covariance as structure={'g': bg.Covariance(matrix)}.",
    "mm": f"It is multiple membership, and {LACKING}",
    **dict.fromkeys(["ar", "ou"], _SERIAL),
    **dict.fromkeys(["arma", "ma", "toep"], f"Only a first-order autoregression is offered. {_SERIAL}"),
    **dict.fromkeys(["car", "sar"], "Write (1 | area), and give structure={'area': bg.Neighbours(pairs)} for BYM2."),
    "mat": "Write gp(x, y).",
}

# The same, where it follows a bar on the left of the ~.
OF_THE_RESPONSE = {
    "trials": "Give trials='column'.",
    "weights": "Give weights='column'.",
    "se": "Give se='column'.",
    "cens": "Write Surv(time, event), censored(y, lower=0) or interval(lower, upper) as the response.",
    "trunc": "Write truncated(y, lower=1) as the response.",
}


def advice_on_terms(code: str, functions: Collection[str]) -> str:
    """For a formula that was refused, from which quoted text has been removed. The user's own functions are exempt."""
    code = re.sub(r"\bcs\s*\((?=[^()]*,)", "(", code)  # With more arguments it is our cubic spline.
    response = code.partition("~")[0].partition("|")[2]
    found = [(TERMS, code), (OF_THE_RESPONSE, response)]
    calls = [(name, table) for table, text in found for name in re.findall(r"(?<![\w.])(\w+)\s*\(", text)]
    known = [f"{name}() is from another package. {table[name]}" for name, table in calls if name in table]
    return " ".join(dict.fromkeys(advice for advice in known if advice.partition("(")[0] not in functions))
