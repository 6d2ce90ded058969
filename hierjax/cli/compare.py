"""Train every learner on one split, and tabulate accuracy and time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tqdm
from absl import flags

from hierjax.classifier.recipes import RECIPES, adjustable, canonical
from hierjax.cli.flags import FEATURES, LABELS, SETTINGS, SOURCE, TRAINING, training_options
from hierjax.cli.output import print_json, table
from hierjax.cli.sources import fitted_to, held_out_rows, labelled_rows, prepared
from hierjax.cli.stopwatch import stopwatch
from hierjax.errors import HierjaxError, counted, one_line, warn
from hierjax.io.corpus import Corpus
from hierjax.learners.transformations import NoSingleLabelRowsError
from hierjax.model import memory
from hierjax.model.evaluation import Truth
from hierjax.model.model import Model
from hierjax.model.training import train_parts

USAGE = "[FILE...]"
FLAGS = (*SOURCE, *LABELS, "test", *TRAINING, *FEATURES)
FORMATS = ("text", "json")

_COLUMNS = {
    "micro_f1": ("micro-F1", ".3f"),
    "macro_f1": ("macro-F1", ".3f"),
    "average_precision": ("avg. precision", ".3f"),
    "epochs": ("epochs", "d"),
    "train_seconds": ("train s", ".2f"),
    "compile_seconds": ("compile s", ".2f"),
}


def run(files: Sequence[str], values: flags.FlagValues) -> None:
    """Without files, it uses the hpo corpus."""
    plans = _plans(values)
    if not files and not values.dataset:
        values["dataset"].parse("hpo")
    memory.check_files([*files, *values.test], can_stream=False)
    corpus, taxonomy = labelled_rows(files, values)
    if values.test:
        training, test = corpus, held_out_rows(corpus, taxonomy, values)
        split = f"from {', '.join(values.test)}"
    else:
        training, test, split = _split(corpus, values)
    _warn_of_overlap(training, test)
    data = prepared(training, taxonomy, values)
    pipeline, _ = data.encoded()
    test = fitted_to(pipeline, test)
    truth = Truth.of(data.labels, test.labels, test.places)

    results: dict[str, dict[str, Any]] = {}
    for name in tqdm.tqdm(plans, desc="comparing", unit="learner", leave=False, disable=None):
        try:
            with stopwatch() as seconds:
                model = Model(train_parts(data, name, **plans[name]))
        except NoSingleLabelRowsError as error:
            warn(f"{name} is left out: {error}")
            continue
        except memory.TooLargeError as error:
            if not results and name == [*plans][-1]:
                raise
            warn(f"{name} is left out: {error}")
            continue
        times = {"train_seconds": seconds.running, "compile_seconds": seconds.compiling}
        figures = model._figures(truth, test.inputs)
        results[name] = figures | times | {"epochs": model.settings["epochs"]}
        del model  # so that its weights make room for the next learner's

    sizes = {
        "train_rows": len(training),
        "test_rows": len(test),
        "nodes": len(data.labels.hierarchy),
    }
    if values.format == "json":
        print_json({**sizes, "split": split, "learners": results})
        return
    print(
        one_line(corpus.sources[0]) if len(corpus.sources) == 1 else f"{len(corpus.sources)} files"
    )
    print(
        f"{counted(len(training), 'training row')} and {counted(len(test), 'test row')} "
        f"({one_line(split)}); {counted(sizes['nodes'], 'node')}, "
        f"{counted(pipeline.features, 'feature')}\n"
    )
    rows = [
        [name, *(format(figures[key], form) for key, (_, form) in _COLUMNS.items())]
        for name, figures in results.items()
    ]
    print(table([["learner", *(title for title, _ in _COLUMNS.values())], *rows]))


def _plans(values: flags.FlagValues) -> dict[str, dict[str, Any]]:
    """Each learner's options. A setting goes to the learners that have it."""
    options = training_options(values)
    plans = {
        name: {
            key: value
            for key, value in options.items()
            if key not in SETTINGS or key in adjustable(name)
        }
        for name in map(canonical, values.learner or RECIPES)
    }
    for key in options.keys() - {key for plan in plans.values() for key in plan}:
        raise HierjaxError(f"none of these learners has the setting --{key}")
    return plans


def _warn_of_overlap(training: Corpus, test: Corpus) -> None:
    if training.is_text and test.is_text:
        seen = {*filter(str.strip, training.inputs)}
        again = [
            place for place, text in zip(test.places, test.inputs, strict=True) if text in seen
        ]
        if len(again) > len(test) / 100:
            warn(
                f"{counted(len(again), 'test row')} with the text of a training row, the first at "
                f"{again[0]}, will flatter the figures"
            )


def _split(corpus: Corpus, values: flags.FlagValues) -> tuple[Corpus, Corpus, str]:
    if len(corpus) < 4:
        raise HierjaxError(f"compare needs at least 4 rows to split, and there are {len(corpus)}")
    test, split = corpus.test, "the customary split"
    if test is None or test.all() or not test.any():
        test = np.random.default_rng(values.seed).permutation(len(corpus)) < len(corpus) // 4
        split = f"a random quarter, seed {values.seed}"
    return corpus.take(np.flatnonzero(~test)), corpus.take(np.flatnonzero(test)), split
