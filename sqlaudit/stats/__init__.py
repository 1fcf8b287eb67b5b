"""Intervals, tests and tail probabilities: plain NumPy, no SQL."""
