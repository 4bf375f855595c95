"""Drawing missing predictors from a model that agrees with the analysis."""
