"""How alike two rows are. Saved models depend on these formulas."""

import dataclasses

import numpy as np

from hierjax.errors import check_choice

_ROUNDING = 1e-5  # of a squared distance, relative to the squared norms that it comes from


@dataclasses.dataclass(frozen=True)
class Likeness:
    """A kernel that is 1 between a row and itself, and the penalty of ridge regression under it.

    Attributes:
        kernel: "cosine"; "exponential", exp(-gamma d); or "rbf", exp(-gamma d²).
        gamma: the scale of the last two.
        unit: whether the distance d is between the rows scaled to length 1.
        penalty: what is added to the diagonal for a row of weight 1.
    """

    kernel: str = "cosine"
    gamma: float = 1.0
    unit: bool = True
    penalty: float = 1.0

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, ("cosine", "exponential", "rbf"))

    def of(self, products: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """float[m, n], from inner products, which it overwrites, and squared norms [m] and [n]."""
        values = self.separation(products, left, right)
        if self.kernel == "cosine":
            return values
        values *= -self.gamma
        return np.exp(values, out=values)

    def separation(self, products: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """What gamma multiplies, or else the cosine."""
        if self.unit:
            products /= np.sqrt(np.where(left > 0, left, 1))[:, None]
            products /= np.sqrt(np.where(right > 0, right, 1))
        if self.kernel == "cosine":
            return products
        norms = 2 if self.unit else left[:, None] + right  # So a row of zeros is like none.
        squares = np.subtract(norms, np.multiply(products, 2, out=products), out=products)
        squares *= squares > _ROUNDING * norms  # a root would magnify it
        return squares if self.kernel == "rbf" else np.sqrt(squares, out=squares)
