"""Readers of the formats in which other tools keep their corpora."""
