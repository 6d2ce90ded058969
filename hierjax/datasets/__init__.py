"""Data sets by name, each with its customary split, and synthetic ones of any shape."""

from hierjax.datasets.catalogue import DATASETS as DATASETS
from hierjax.datasets.catalogue import load
from hierjax.datasets.catalogue import load_dataset as load_dataset
from hierjax.datasets.dataset import Dataset
from hierjax.datasets.generator import synthetic

__all__ = ["Dataset", "load", "synthetic"]
