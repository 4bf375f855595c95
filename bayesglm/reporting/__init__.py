"""Plots and the HTML report. Importing this imports matplotlib."""
