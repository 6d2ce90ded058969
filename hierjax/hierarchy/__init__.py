"""The hierarchy as a value, and the passes that carry numbers through it."""

from hierjax.hierarchy.passes import (
    close,
    downward,
    most_specific,
    path_sums,
    subtree_sums,
    upward,
)

__all__ = ["close", "downward", "most_specific", "path_sums", "subtree_sums", "upward"]
