"""The QR factorisation of the design, and Cholesky factors of the coefficients' precision matrix."""
