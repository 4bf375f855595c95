"""The usual families' log densities and scores again, compiled, for the samplers' inner loops.

They only save time. A family that has none is sampled through its own methods, and tests hold each kernel to those.
"""
