"""From a corpus to a classifier. `train.py` has the steps in their order."""
