"""Train a model on labelled rows, and save it."""

import dataclasses
import functools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from hierjax.classifier.recipes import AUTO, canonical, outline
from hierjax.cli import distributed
from hierjax.cli.flags import (
    FEATURES,
    LABELS,
    PROCESSES,
    RUNNING,
    SOURCE,
    TRAINING,
    feature_options,
    model_path,
    training_options,
)
from hierjax.cli.output import print_json, printable
from hierjax.cli.sources import labelled_pieces, labelled_rows, prepared, separator_of
from hierjax.cli.targets import check_model_target
from hierjax.errors import HierjaxError, counted
from hierjax.model import memory, streaming
from hierjax.model.checkpoint import Checkpoints
from hierjax.model.course import Running
from hierjax.model.model import Model
from hierjax.model.training import train_parts

USAGE = "FILE... --model=M"
FLAGS = ("model", "stream", *SOURCE, *LABELS, *TRAINING, *FEATURES, *RUNNING, *PROCESSES)
FORMATS = ("text", "json")

_CHOICES = {
    "stem": "stems",
    "word_ngrams": "pairs of words",
    "char_ngrams": "substrings",
    "scale": "scaled columns",
}


def run(files: Sequence[str], values: flags.FlagValues) -> None:
    """Of a named corpus, only the training rows are used."""
    path, are_several = model_path(values), distributed.are_several(values)
    if not values.process_id:
        check_model_target(path, [*files, values.hierarchy])
    if len(values.learner) > 1:
        raise HierjaxError("train takes one --learner; compare takes several")
    name = canonical(values.learner[0]) if values.learner else None
    running = _running(name, values, are_several)
    work = functools.partial(_train, files, values, name, running)
    if are_several:
        distributed.run_as_one_of_several(work, values, _checkpoint_path(values))
    else:
        work()


def _running(name: str | None, values: flags.FlagValues, are_several: bool) -> Running:
    is_auto = name == AUTO or (name is None and not values.stream)
    if are_several and (is_auto or values.stream or values.shard == "none"):
        raise HierjaxError(
            "several processes need a named learner, such as --learner=hm3, and neither --stream "
            "nor --shard=none"
        )
    if not values.checkpoint_seconds >= 0:
        raise HierjaxError(
            f"--checkpoint_seconds is {values.checkpoint_seconds}, but must be 0 or more"
        )
    if Path(_checkpoint_path(values)).resolve() == Path(values.model).resolve():
        raise HierjaxError("--checkpoint must be another file than --model")
    checkpoints = Checkpoints(_checkpoint_path(values), values.checkpoint_seconds)
    is_asked = values["checkpoint"].present or values["checkpoint_seconds"].present
    keeps = is_asked or not is_auto
    return Running(values.block_size, values.shard, values.rounds, checkpoints if keeps else None)


def _checkpoint_path(values: flags.FlagValues) -> str:
    return values.checkpoint or f"{values.model}.checkpoint"


def _train(
    files: Sequence[str], values: flags.FlagValues, name: str | None, running: Running
) -> None:
    started, path = time.perf_counter(), values.model
    # Only now, since JAX must not start before the processes have met.
    if name and not running.shard and distributed.are_several(values):
        shard = "nodes" if outline(name).touches else "examples"
        running = dataclasses.replace(running, shard=shard)
    options: dict[str, Any] = training_options(values) | {"running": running}
    if values.stream:
        source = *labelled_pieces(files, values, streaming.PIECE), separator_of(values)
        parts = streaming.train_streamed(
            *source, feature_options(values), name, beside=path, **options
        )
    else:
        memory.check_files(files)
        data = prepared(*labelled_rows(files, values, test=False), values)
        parts = train_parts(data, name, **options)
    if values.process_id:
        return
    model = Model(parts)
    model.save(path)
    if running.checkpoints:
        running.checkpoints.remove()
    sizes = {"nodes": len(model.hierarchy), "features": parts.pipeline.features}
    facts: dict[str, Any] = model.settings | sizes | {"seconds": time.perf_counter() - started}
    if values.format == "json":
        print_json(facts)
    else:
        print(*_summary(facts), sep="\n")
        if values.stream and name is None:
            print(
                f"With --stream the default learner is {facts['learner']}; --learner names another."
            )
        print(f"Saved {printable(path)} after {facts['seconds']:.1f} s.")


def _summary(facts: dict[str, Any]) -> Iterator[str]:
    ending = "" if "chosen" in facts else f": {counted(facts['epochs'], 'epoch')}"
    if ending and "gap" in facts:
        ending += f", to a duality gap of {facts['gap']:.1%}"
    if "kernel" in facts:
        ending += f". The {facts['kernel']} kernel keeps {counted(facts['support_rows'], 'row')}"
    yield (
        f"Trained {facts['learner']} on {counted(facts['rows'], 'row')}, "
        f"{counted(facts['features'], 'feature')} and {counted(facts['nodes'], 'node')}{ending}."
    )
    if chosen := facts.get("chosen"):
        features = ", ".join(words for name, words in _CHOICES.items() if name in chosen)
        parts = [features] * bool(features) + [f"{chosen['learner']} with c={chosen['c']:g}"]
        if "kernel" in chosen:
            gamma = f"gamma={chosen['gamma']:g} and " * (chosen["kernel"] != "cosine")
            parts += [f"the {chosen['kernel']} kernel with {gamma}penalty={chosen['penalty']:g}"]
        verb = "Chose" if facts["trials"] else "With too few rows to choose, used"
        yield f"{verb} {'; '.join(parts)}."
    if figures := facts.get("held_out"):
        yield (
            f"With --optimize={facts['optimize']}, held-out training rows get a micro-F1 of "
            f"{figures['micro_f1']:.3f} and a macro-F1 of {figures['macro_f1']:.3f}."
        )
