"""Reading a file of format 1, which listed a regression's priors under keys of their own, and not term by term."""

from typing import Any


def upgraded(model: dict[str, Any]) -> dict[str, Any]:
    """The description of the model as format 2 has it. A classifier's is the same in both."""
    if model["kind"] != "glm":
        return model
    common = {name: {"array": name} for name in ("default", "unit", "to_beta", "from_beta")}
    groups = [
        {
            "kind": "group",
            "position": position,
            "sd_priors": [{"prior": prior} for prior in group["sds"]],
            "cor_prior": {"prior": group["cor"]},
            "unit": group["unit"],
        }
        for position, group in enumerate(model["prior_groups"])
    ]
    return model | {
        "common": common | {"column_priors": [{"prior": p} for p in model["priors"]], "centred": model["centred"]},
        "extras": [{"prior": {"prior": model["prior_aux"]}}] if model["prior_aux"] else [],
        "penalised": groups,
    }
