"""Importing this registers the TFDS builders `asrs`, `rcv1` and `hpo`. Needs the `tfds` extra."""

from hierjax.datasets.tfds import builders as builders

__all__: list[str] = []
