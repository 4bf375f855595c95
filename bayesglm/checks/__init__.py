"""Comparisons that must hold exactly, between quantities reached by separate routes."""
