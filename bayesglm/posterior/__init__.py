"""The posterior of a model: its priors, its density in NumPy and in PyMC, and its mode."""
