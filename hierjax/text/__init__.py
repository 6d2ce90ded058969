"""From texts to feature vectors. Not public."""
