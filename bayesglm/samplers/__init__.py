"""Exact samplers, and the choice between them. A sampler sees a log density and a random generator."""
