"""What a trained model consists of, and how it predicts."""
