"""What every featurizer can do."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import scipy.sparse

from hierjax.errors import HierjaxError
from hierjax.io.corpus import FEATURES, TABLE, TEXTS
from hierjax.io.frame import Frame
from hierjax.text.tfidf import UNKNOWN

# From features [m, d] to the rising numbers of the columns to keep.
Choose = Callable[[Any], np.ndarray]


class Featurizer(abc.ABC):
    """Turns a model's inputs into features [m, width], dense or CSR. It is learnt in training."""

    @property
    @abc.abstractmethod
    def input_kind(self) -> str:
        """What it takes: "texts", "a table" with named columns, or "features" in a matrix."""

    @property
    @abc.abstractmethod
    def width(self) -> int:
        """The number of features."""

    @abc.abstractmethod
    def transform(self, inputs: Any) -> Any:
        """The features of inputs that have been through `check`."""

    def read(self, inputs: Any) -> tuple[Any, np.ndarray]:
        """The features, and bool[m]: which inputs are unlike all the training rows.

        Only terms can tell. An encoder may well understand a language that training lacked.
        """
        x = self.transform(inputs)
        return x, np.zeros(x.shape[0], bool)

    @property
    def names(self) -> Sequence[str] | None:
        """Each feature's name, or None if they are hashed or latent."""
        return None

    @property
    def input_columns(self) -> Sequence[str]:
        """The names of the columns that it reads, if it takes a table."""
        return ()

    @property
    def input_width(self) -> int | None:
        """How many columns the inputs must have, if that is fixed."""
        return None

    @property
    def is_dense(self) -> bool:
        """Whether the features are dense, whatever form the inputs have."""
        return False

    @property
    def counts_unknown(self) -> bool:
        """Whether the first feature is the length of all that has no feature of its own."""
        return UNKNOWN in (self.names or ())[:1]

    def check(self, inputs: Any) -> Any:
        """The inputs in the form that `transform` takes, or an error if they are of another kind.

        Call it before cutting the inputs into batches, so that each warning comes once.
        """
        if self.input_kind == TEXTS and isinstance(inputs, Frame):
            texts = only_texts(inputs)
            inputs = inputs if texts is None else texts
        if isinstance(inputs, list) != (self.input_kind == TEXTS):
            got = TEXTS if isinstance(inputs, list) else FEATURES
            got = TABLE if isinstance(inputs, Frame) else got
            raise HierjaxError(f"the model was trained on {self.input_kind}, but got {got}")
        return inputs

    def extend(self, inputs: Any, earlier_rows: int) -> tuple["Featurizer", np.ndarray]:
        """A featurizer with room for what these further rows bring, and where the old features are.

        Most featurizers cannot grow, and return themselves.
        """
        return self, np.arange(self.width)

    def select(self, x: Any, choose: Choose) -> tuple["Featurizer", Any]:
        """A featurizer with only the chosen features, and the training features x as it gives them.

        Only features with names can be chosen.
        """
        raise HierjaxError(
            "hashed features have no terms to choose from; lower hash_features, or use reduce='lsa'"
        )


class FeatureCounter(Protocol):
    """Learns a featurizer in one pass over rows that may come in pieces."""

    def add(self, inputs: Any, /) -> scipy.sparse.csr_array:
        """Counts these inputs, and returns them as raw rows, which only `transform` can read."""

    def finish(self) -> Featurizer:
        """The featurizer for all that was added. Call it once."""

    def transform(self, raw: scipy.sparse.csr_array, /) -> scipy.sparse.csr_array:
        """After `finish`: the features of raw rows, which it may overwrite."""


def only_texts(frame: Frame) -> list[str] | None:
    """The texts of a table that has just one column, of strings. Otherwise None."""
    column, *others = frame.columns.values()
    return None if others or column.dtype != object else [cell or "" for cell in column]
