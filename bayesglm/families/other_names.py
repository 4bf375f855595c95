"""What to say of a family that is named as R, brms or glmmTMB has it."""

LACKING = "bayesglm does not have that model."

OTHER_NAMES = {
    **dict.fromkeys(["nbinom2", "negbinomial"], "Write 'negative_binomial'."),
    **dict.fromkeys(
        ["nbinom1", "truncated_nbinom1"],
        f"Its variance is a multiple of its mean, and {LACKING} That of 'negative_binomial' is quadratic.",
    ),
    **dict.fromkeys(
        ["quasipoisson", "compois", "genpois"], f"{LACKING} Overdispersed counts take 'negative_binomial'."
    ),
    "quasibinomial": f"{LACKING} Overdispersed trials take 'beta_binomial'.",
    "truncated_poisson": "Write 'hurdle_poisson', or 'poisson' with the response truncated(y, lower=1).",
    "truncated_nbinom2": (
        "Write 'hurdle_negative_binomial', or 'negative_binomial' with the response truncated(y, lower=1)."
    ),
    "zero_inflated_negbinomial": "Write 'zero_inflated_negative_binomial'.",
    "hurdle_negbinomial": "Write 'hurdle_negative_binomial'.",
    "ziGamma": "Write 'hurdle_gamma'.",
    "betabinomial": "Write 'beta_binomial'.",
    "ordbeta": "Write 'ordered_beta'.",
    "beta_family": "Write 'beta'.",
    **dict.fromkeys(["student", "t_family"], "Write 'student_t'."),
    "cumulative": "Write 'ordinal'.",
    **dict.fromkeys(["sratio", "cratio", "acat"], f"{LACKING} 'ordinal' is the cumulative one."),
    "multinomial": "Write 'categorical', with a row for each class and the counts as weights=.",
    "cox": "Write 'proportional_hazards'.",
}
