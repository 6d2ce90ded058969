"""How a budget of seconds becomes amounts of work.

Work is counted, never timed, so that the same seed gives the same model on a busy machine. The
rates are those of two cores of a server.
"""

import dataclasses
import numbers
from typing import Any

import numpy as np
import scipy.sparse

from hierjax import xla
from hierjax.errors import HierjaxError

DEFAULT_SECONDS = 60.0
_MOST_EXEMPLARS = 24_000  # whose kernel matrix takes 2.1 GiB
_MOST_CELLS = 40_000_000  # of exemplars by nodes, whose scores take 2 GiB on the way
_PRODUCTS_PER_SECOND = 2e9  # of a value and a weight, in the engine's loops
_RULE_COST = 30  # of a step, for each node, in such products


@dataclasses.dataclass(frozen=True)
class Budget:
    """About so many seconds. One fit of the learner on all rows is made whatever it costs."""

    seconds: float = DEFAULT_SECONDS

    def __post_init__(self) -> None:
        if not isinstance(self.seconds, numbers.Real) or not 0 < self.seconds < np.inf:
            raise HierjaxError(f"budget must be a positive number of seconds; got {self.seconds!r}")

    def exemplars(self, nodes: int) -> int:
        """The most rows to store."""
        return min(self._cubic(12_000), _MOST_EXEMPLARS, max(_MOST_CELLS // nodes, 10))

    @property
    def trial_rows(self) -> int:
        """The rows on which terms and kernels are tried."""
        return min(self._cubic(2500), _MOST_EXEMPLARS // 3)

    @property
    def characters(self) -> float:
        """The most characters of text for which substrings are affordable as terms."""
        return 6e4 * self.seconds

    def passes(self, share: float, x: Any, nodes: int) -> float:
        """How many epochs over these rows this share of the budget pays for."""
        values = x.nnz if scipy.sparse.issparse(x) else x.size
        products = (values + _RULE_COST * x.shape[0]) * xla.padded(nodes)
        return share * self.seconds * _PRODUCTS_PER_SECOND / products

    def _cubic(self, by_default: int) -> int:
        return max(round(by_default * (self.seconds / DEFAULT_SECONDS) ** (1 / 3)), 10)
