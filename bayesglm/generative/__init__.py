"""Classifiers that model p(x | y) p(y): naive Bayes, and linear and quadratic discriminant analysis."""
