"""How features are stored, how rows are visited, and when training stops. Not public."""
