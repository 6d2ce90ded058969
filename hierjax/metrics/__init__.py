"""Measures of quality over many rows.

Every metric is called as `metric(tree, truth, predicted, weights=None)`. Both arrays are
[..., m, k], with any batch axes first, and `weights` is [m] or [..., m]. `truncated_f1` and
`average_precision` take scores in place of predictions. A ratio of 0 to 0 counts as 0.
"""

from hierjax.metrics.counts import (
    levelwise_f1,
    macro_f1,
    macro_precision,
    macro_recall,
    micro_f1,
    micro_precision,
    micro_recall,
)
from hierjax.metrics.ranking import average_precision, truncated_f1

__all__ = [
    "average_precision",
    "levelwise_f1",
    "macro_f1",
    "macro_precision",
    "macro_recall",
    "micro_f1",
    "micro_precision",
    "micro_recall",
    "truncated_f1",
]
