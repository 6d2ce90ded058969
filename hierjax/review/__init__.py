"""Looking at a model and its data: figures, explanations and overviews."""
