"""Labels as people write them, and the nodes that they stand for."""
