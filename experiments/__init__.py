"""Scripts that measure the library. Run one with `python -m experiments.NAME`."""
