"""The posterior of a model with group terms, and the sparse algebra that makes it quick to sample.

Here θ is log aux and the covariances' parameters, and b is all the coefficients: the common ones, in coordinates
v in which they are well conditioned, and then every group's effects.
"""
