"""Scores from the training rows themselves: kernel ridge regression, neighbours and centroids.

All have exact leave-one-out forms, so one factorisation gives a held-out score for every row. The
work is in LAPACK and in sparse products, so this part is NumPy and SciPy, and compiles nothing.
"""
