"""Saved fits: the file, the description of a model in it, and a reader for each older format."""
