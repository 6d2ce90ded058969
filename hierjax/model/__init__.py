"""The public front of the host layer: `train`, `load` and `Model`."""
