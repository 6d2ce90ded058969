"""Train a model on labelled rows, and save it."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from hierjax.cli.flags import FEATURES, LABELS, SOURCE, TRAINING, model_path, training_options
from hierjax.cli.output import print_json, printable
from hierjax.cli.sources import labelled_rows, prepared
from hierjax.errors import HierjaxError, counted
from hierjax.io.files import check_writable, read_bytes
from hierjax.io.model_file import is_model_file
from hierjax.model.recipes import canonical

USAGE = "FILE... --model=M"
FLAGS = ("model", *SOURCE, *LABELS, *TRAINING, *FEATURES)
FORMATS = ("text", "json")


def run(files: Sequence[str], values: flags.FlagValues) -> None:
    """Of a named corpus, only the training rows are used."""
    started, path, options = time.perf_counter(), model_path(values), training_options(values)
    check_writable(path)
    if Path(path).resolve() in (
        Path(file).resolve() for file in [*files, values.hierarchy] if file
    ):
        raise HierjaxError(f"{path}: is an input, and the model would replace it")
    _check_replaceable(Path(path))
    if len(values.learner) > 1:
        raise HierjaxError("train takes one --learner; compare takes several")
    name = canonical(values.learner[0]) if values.learner else None
    data = prepared(*labelled_rows(files, values, test=False), values)
    model = data.train(name, **options)
    model.save(path)
    sizes = {"nodes": len(model.hierarchy), "features": data.pipeline.features}
    facts: dict[str, Any] = model.settings | sizes | {"seconds": time.perf_counter() - started}
    if values.format == "json":
        print_json(facts)
        return
    ending = f", to a duality gap of {facts['gap']:.1%}" if "gap" in facts else ""
    if "kernel" in facts:
        ending += f". The {facts['kernel']} kernel keeps {counted(facts['support_rows'], 'row')}"
    print(
        f"Trained {facts['learner']} on {counted(facts['rows'], 'row')}, "
        f"{counted(facts['features'], 'feature')} and {counted(facts['nodes'], 'node')}: "
        f"{counted(facts['epochs'], 'epoch')}{ending}.\n"
        f"Saved {printable(path)} after {facts['seconds']:.1f} s."
    )


def _check_replaceable(path: Path) -> None:
    """`--model *.csv`, with the model's name forgotten, must not cost the first of those files."""
    content = read_bytes(path) if path.exists() and path.suffix != ".hjx" else b""
    if content and not is_model_file(content):
        raise HierjaxError(f"{path}: exists and is not a model; name another file with --model")
