"""Coordinates in which a posterior is near a standard normal. Each has an exact Jacobian, so none biases a draw."""
