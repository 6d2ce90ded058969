"""The flags that the experiments share, and the way that each is run and recorded."""

import dataclasses
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import app, flags, logging

import hierjax.datasets
from experiments import report
from experiments.problem import Problem, as_problem, load_data
from hierjax import HierjaxError
from hierjax.cli.flags import define_feature_flags, feature_options
from hierjax.cli.output import printable, say
from hierjax.cli.process import count_cores, use_every_core
from hierjax.datasets.folders import data_folder

FLAGS = flags.FLAGS

flags.DEFINE_string("dataset", "hpo", f"One of {', '.join(hierjax.datasets.DATASETS)}.")
flags.DEFINE_string("data_dir", None, "Where the data sets lie; by default $HIERJAX_DATA.")
flags.DEFINE_string("output_dir", None, "By default results/EXPERIMENT/DATASET.")
flags.DEFINE_integer("seeds", 5, "How many orders of the rows to train on.", lower_bound=1)
flags.DEFINE_integer("seed", 0, "The first seed.", lower_bound=0, upper_bound=2**30)
flags.DEFINE_integer("rows", None, "Draw only so many training and test rows.", lower_bound=10)
flags.DEFINE_float("constant", 0.0, "A constant feature for the biases. The papers have none.")
flags.DEFINE_integer("devices", count_cores(), "CPU devices for vmap.", lower_bound=1)
define_feature_flags(FLAGS, module_name=__name__)


@dataclasses.dataclass(frozen=True)
class Findings:
    """What an experiment returns: numbers for JSON, sections of Markdown, and PNG plots."""

    results: dict[str, Any]
    sections: Sequence[str]
    plots: dict[str, bytes]


def seeds() -> list[int]:
    """Those that the flags ask for."""
    return [FLAGS.seed + number for number in range(FLAGS.seeds)]


def numbers(flag: str, items: Sequence[str]) -> list[float]:
    """The items of a list flag."""
    try:
        return [*map(float, items)]
    except ValueError:
        raise HierjaxError(f"--{flag} must hold numbers; got {','.join(items)!r}") from None


def data() -> hierjax.datasets.Dataset:
    """The data set that the flags name."""
    return load_data(FLAGS.dataset, FLAGS.data_dir, FLAGS.rows)


def options() -> dict[str, Any]:
    """The flags for the features. A list of terms is also looked for in the data folder."""
    found = feature_options(FLAGS) | {"constant": FLAGS.constant}
    folder = data_folder(FLAGS.data_dir)
    for name in ("abbreviations", "thesaurus"):
        if found[name] and not Path(found[name]).exists():
            found[name] = folder / found[name]
    return found


def problem() -> Problem:
    """The data set with the features that the flags ask for."""
    return as_problem(data(), **options())


def run(name: str, experiment: Callable[[], Findings]) -> None:
    """Parses the flags, runs the experiment, prints its tables and writes its files."""

    def main(arguments: Sequence[str]) -> None:
        if len(arguments) > 1:
            raise app.UsageError(f"{name} takes flags only", exitcode=2)
        logging.set_verbosity(logging.WARNING)  # or JAX lists each back end that it lacks
        use_every_core(FLAGS.devices)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            _record(name, experiment)
        except HierjaxError as error:
            say(f"error: {error}")
            sys.exit(2)

    app.run(main)


def _record(name: str, experiment: Callable[[], Findings]) -> None:
    plain_name = "".join(c if c.isalnum() else "_" for c in FLAGS.dataset)
    folder, started = Path(FLAGS.output_dir or f"results/{name}/{plain_name}"), time.perf_counter()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HierjaxError(f"{folder}: cannot be made: {error.strerror}") from None
    findings = experiment()
    ours = [
        flag for module in (sys.argv[0], __name__) for flag in FLAGS.get_flags_for_module(module)
    ]
    run_facts = {
        "experiment": name,
        "flags": {flag.name: flag.value for flag in ours},
        "seeds": seeds(),
        "versions": report.versions(),
        "seconds": time.perf_counter() - started,
    }
    text = "\n\n".join([f"# {name} on {FLAGS.dataset}", *findings.sections])
    report.write(folder, run_facts | findings.results, text, findings.plots)
    print(printable(text))
    say(f"Wrote {folder} after {run_facts['seconds']:.0f} s.")
