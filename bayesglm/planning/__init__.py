"""Studies that have not been run yet: simulated responses, and power."""
