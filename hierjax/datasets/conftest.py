"""Keeps the search for doctests out of the modules that need the `tfds` extra."""

collect_ignore = ["tfds"]
