"""Least squares, IRLS, rank and separation."""
