"""The default learner, which chooses its features, kernel and learner on the training rows."""
