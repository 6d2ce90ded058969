"""From any learners' scores to probabilities, and from probabilities to labels."""
