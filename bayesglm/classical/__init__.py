"""The classical fits: least squares, IRLS, REML and Laplace's approximation, with rank and separation."""
