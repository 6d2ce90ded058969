"""`Model.predict` on one text at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

import hierjax
from experiments.benchmark.findings import Cost, Finding, Limit, Missing, Ratio
from experiments.benchmark.ours import PREDICTOR
from experiments.benchmark.processes import Side, scratch, take_turns
from experiments.benchmark.setting import Setting
from hierjax.cli.process import count_cores
from third_party.peers import require

_TEXTS_PER_TURN = 20
_SIZES = (1, 1, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 300)


def predict(setting: Setting) -> Iterator[Finding]:
    """Each side loads a saved model. The time is the mean over several texts."""
    require("sklearn")
    from third_party import sklearn_text

    data = setting.data()
    if not isinstance(data.train_inputs, list):
        yield Missing(f"{setting.dataset} has no texts")
        return
    random = np.random.default_rng(0)
    first, *texts = _drawn(data.test_inputs, 1 + _TEXTS_PER_TURN, random)
    with scratch() as folder:
        model, pipeline = folder / "model.hjx", folder / "model.joblib"
        rows = data.train_inputs, data.train_y
        hierjax.train(*rows, hierarchy=data.hierarchy, learner="hsvm", progress=False).save(model)
        sklearn_text.train(*rows, count_cores(), pipeline)
        with (
            Side(PREDICTOR, path=model) as ours,
            Side("third_party.sklearn_text:Pipeline", path=pipeline) as usual,
            Side("third_party.sklearn_text:Stacked", path=pipeline) as stacked,
        ):
            sides = [ours, usual, stacked]
            colds = [side.measure("one_by_one", [first]) for side in sides]
            warms = take_turns(setting.repeats, sides, "one_by_one", texts)
        with Side(PREDICTOR, path=model) as fresh:
            fresh.call("one_by_one", [first])
            inputs = [_drawn(data.test_inputs, size, random, cut=True) for size in _SIZES]
            compilations = fresh.call("compilations", inputs)
    cost, reference, tougher = (
        Cost(warm.seconds / len(texts), cold.seconds, cold.peak_bytes)
        for cold, warm in zip(colds, warms, strict=True)
    )
    yield Ratio("Model.predict on one text", "scikit-learn's pipeline", cost, reference, 1.0)
    yield Ratio("Model.predict on one text", "its vectoriser and one matrix", cost, tougher)
    work = f"Compilations after one text, over {len(_SIZES)} inputs of 1 to {max(_SIZES)} texts"
    yield Limit(work, compilations, 0)


def _drawn(
    texts: Sequence[str], size: int, random: np.random.Generator, *, cut: bool = False
) -> list[str]:
    """With `cut`, each is cut short at random, so that the lengths differ widely."""
    drawn = [texts[at] for at in random.integers(len(texts), size=size)]
    return [text[: 1 + random.integers(len(text) + 1)] for text in drawn] if cut else drawn
