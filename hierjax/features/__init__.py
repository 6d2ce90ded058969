"""From texts, tables and matrices to feature vectors."""
