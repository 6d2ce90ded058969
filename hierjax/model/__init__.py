"""From named labels and texts to a trained model, and back. Not public."""
