"""Gibbs sampling on local scales: a variance for each coefficient, given which its prior is normal."""
