"""The course of one training: its epochs, under a progress bar and with checkpoints."""

import dataclasses
import functools
import itertools
import numbers
from collections.abc import Callable, Iterable
from typing import Any, Self

import jax
import numpy as np
import tqdm

import hierjax
from hierjax.classifier.recipes import RECIPES, all_settings, canonical
from hierjax.engine.epochs import Run, has_converged
from hierjax.engine.fit import MOST_EPOCHS
from hierjax.errors import HierjaxError, check_count, counted, warn
from hierjax.model.checkpoint import Checkpoints, Keeper, fingerprint, from_first_process
from hierjax.model.fitted import Fitted


@dataclasses.dataclass(frozen=True)
class Running:
    """How the work is done, as opposed to what is learnt. The first three are `fit`'s."""

    block_size: int | None = None
    shard: str | None = None
    rounds: int | None = None
    checkpoints: Checkpoints | None = None

    def as_trial(self) -> Self:
        """For a fit that only serves to choose something."""
        return dataclasses.replace(self, checkpoints=None)


PLAINLY = Running()


@dataclasses.dataclass(frozen=True)
class Course:
    """A named learner with all its settings, and when it stops."""

    name: str
    settings: dict[str, Any]
    seed: int
    epochs: int
    tol: float | None
    is_tol_asked: bool
    title: str | None

    @classmethod
    def of(
        cls, name: str, given: dict[str, Any], seed: int, epochs: Any, tol: Any, progress: bool
    ) -> Self:
        """From the arguments of `train`."""
        name = canonical(name)
        recipe, settings, is_asked = RECIPES[name], all_settings(name, given), tol is not None
        check_running(seed, epochs, tol)
        if epochs is None:
            epochs, tol = (MOST_EPOCHS, tol) if is_asked else (recipe.epochs, recipe.tol)
        return cls(name, settings, int(seed), epochs, tol, is_asked, name if progress else None)

    def as_trial(self) -> Self:
        """The course of a fit that finds the threshold."""
        title = self.title and f"{self.title}, for its threshold"
        return dataclasses.replace(self, title=title, is_tol_asked=False)

    def follow(
        self, run: Run, rows: int, running: Running, data: Callable[[], Iterable[Any]]
    ) -> Fitted:
        """Runs the epochs. `data` gives the arrays that they learn from, to know the run by."""

        @functools.cache
        def identity() -> str:
            how = running.block_size, running.shard, running.rounds, run.layout, run.names
            what = self.name, sorted(self.settings.items()), self.seed, hierjax.__version__
            return fingerprint(itertools.chain([what, how], data()))

        if jax.process_count() > 1:
            _check_agreement((identity(), self.epochs, self.tol, running.checkpoints is None))
        keeper = running.checkpoints and Keeper(running.checkpoints, run, identity)
        ran, value = keeper.resume() if keeper else (0, np.inf)
        figure, hide = run.names[0], None if self.title else True
        with tqdm.tqdm(
            desc=self.title, total=self.epochs, initial=ran, unit="epoch", leave=False, disable=hide
        ) as bar:
            while not self._is_over(ran, value):
                ran, value = ran + 1, float(run.advance()[figure])
                if keeper and not self._is_over(ran, value):
                    keeper.after_epoch(ran, value)
                bar.set_postfix({figure: value}, refresh=False)
                bar.update()
        if self.is_tol_asked and not has_converged(value, self.tol):
            missed = f"{self.name} missed tol={self.tol} after {counted(ran, 'epoch')}"
            warn(f"{missed}: its {figure} is {value:.3g}")
        figure = {"loss": "mean_loss"}.get(figure, figure)  # `loss` is a setting
        record = {"learner": self.name, "seed": self.seed, "rows": rows, "epochs": ran}
        factory = RECIPES[self.name].factory.__name__
        return Fitted(factory, self.settings, run.params(), record | {figure: value})

    def _is_over(self, epochs: int, figure: float) -> bool:
        return epochs >= self.epochs or has_converged(figure, self.tol)


def check_running(seed: Any, epochs: Any, tol: Any) -> None:
    """Raises unless these are as `train` wants them."""
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise HierjaxError(f"seed must be a whole number from 0 to 2**32 - 1; got {seed!r}")
    if epochs is not None:
        check_count("epochs", epochs)
    if tol is not None and not (isinstance(tol, numbers.Real) and float(tol) >= 0):
        raise HierjaxError(f"tol must be a number, at least 0; got {tol!r}")


def _check_agreement(facts: Any) -> None:
    if from_first_process(repr(facts)) != repr(facts):
        raise HierjaxError(
            f"process {jax.process_index()} has other rows or flags than process 0; give each the "
            "same files, and the same flags but for --process_id"
        )
